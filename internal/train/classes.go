package train

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
)

// nameClasses settles the model's classes and their roles. Those of a model that is built on come first.
func (r *run) nameClasses() error {
	for _, name := range slices.Concat(r.Benign, r.Background) {
		if !containsFold(r.set.Classes, name) {
			return fmt.Errorf("there is no class called %q; the classes are %s", name, strings.Join(r.set.Classes, ", "))
		}
	}
	known := &model.Model{}
	if r.From != nil {
		known.Classes = slices.Clone(r.From.Classes)
	} else if len(r.Join) > 0 {
		known.Classes = slices.Clone(r.Join[0].Classes)
	}
	inherited := len(known.Classes)
	finder := known.ClassFinder()
	indexes := make([]int, len(r.set.Classes))
	for i, name := range r.set.Classes {
		class := model.Class{Name: name, Role: model.RoleByName(name)}
		switch {
		case containsFold(r.Benign, name):
			class.Role = model.Benign
		case containsFold(r.Background, name) || class.Role == model.Background:
			class = model.Class{Name: string(model.Background), Role: model.Background}
		}
		// A label such as "clean" means an earlier model's harmless class, whatever that is called.
		indexes[i] = finder.Find("", class.Name)
		if indexes[i] < 0 || indexes[i] >= inherited && known.Classes[indexes[i]].Name != class.Name {
			indexes[i] = len(known.Classes)
			known.Classes = append(known.Classes, class)
			finder.Add(class, indexes[i])
			if class.Role == model.Benign && !containsFold(r.Benign, name) {
				r.note("the class %q is taken as benign, by its name", name)
			}
		}
	}
	r.classes = known.Classes
	model.KnownThreats().Apply(r.classes[inherited:])
	r.Threats.Apply(r.classes)
	for _, x := range r.set.Samples {
		r.labels = append(r.labels, indexes[x.Class])
	}
	if len(r.classes) < 2 {
		return fmt.Errorf("training needs at least two classes, and the data has only %q; give each class a folder", r.classes[0].Name)
	} else if len(r.training) == 0 {
		return errors.New("the split has no training samples")
	}
	trained := r.trainedClasses()
	for class := inherited; class < len(r.classes); class++ {
		if !trained[class] {
			return fmt.Errorf("the class %q has no sample in the training part of the split", r.classes[class].Name)
		}
	}
	return nil
}

// trainedClasses reports, for each class, whether the training part has a sample of it.
func (r *run) trainedClasses() []bool {
	trained := make([]bool, len(r.classes))
	for _, sample := range r.training {
		trained[r.labels[sample]] = true
	}
	return trained
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// recordKinds notes which kinds of file each class is made of.
func (r *run) recordKinds(ctx context.Context) error {
	// Without its old data, a class whose kinds were never recorded stays so.
	unrecorded := make([]bool, len(r.classes))
	if r.From != nil && !r.replays() {
		for class := range r.From.Classes {
			unrecorded[class] = r.From.Classes[class].Kinds == nil
		}
	}
	samples := slices.Concat(r.training, r.validation)
	return r.set.Chunks(ctx, samples, func(start int, views []*view.Views) error {
		for i, v := range views {
			if class := r.labels[samples[start+i]]; !unrecorded[class] {
				r.classes[class].AddKind(filekind.Of(v))
			}
		}
		return nil
	})
}
