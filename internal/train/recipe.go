package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// DefaultRecipe is the recipe of a run that names none.
const DefaultRecipe = network.Triview

// recipes holds those that are not just one architecture.
var recipes = map[string][]string{
	"threatvision": {network.Raw, network.Wavelet, network.ViT},
	"vote":         {}, // of joined models alone
}

// Recipes lists the recipes' names.
func Recipes() []string {
	return slices.Concat(slices.Sorted(maps.Keys(network.Archs)), slices.Sorted(maps.Keys(recipes)))
}

// architectures returns the networks that the recipe trains.
func (o Options) architectures() (archs []string, err error) {
	if o.From != nil && (o.Recipe != "" || len(o.Join) > 0) {
		return nil, errors.New("--from keeps that model's networks, so it cannot go with --recipe or --join")
	}
	for name := range strings.SplitSeq(cmp.Or(strings.ToLower(o.Recipe), DefaultRecipe), "+") {
		members, ok := recipes[name]
		if _, isArch := network.Archs[name]; isArch {
			members = []string{name}
		} else if !ok {
			return nil, fmt.Errorf("unknown recipe %q: there are %s", name, strings.Join(Recipes(), ", "))
		}
		for _, arch := range members {
			if err := o.spec(arch, 2, false).Check(); err != nil {
				return nil, err
			} else if !slices.Contains(archs, arch) {
				archs = append(archs, arch)
			}
		}
	}
	voters, total := len(archs), 0.0
	for _, m := range o.Join {
		voters += len(m.Full.Members)
	}
	for _, w := range o.Weights {
		total += w
	}
	switch {
	case voters == 0:
		return nil, errors.New("the vote recipe needs trained models, given by --join")
	case o.Weights != nil && (len(o.Weights) != voters || slices.Min(o.Weights) < 0 || !(total > 0)):
		return nil, fmt.Errorf("--weights needs %d numbers, one for each branch, none negative and not all zero", voters)
	}
	return archs, nil
}

func (o Options) spec(arch string, classes int, allViews bool) network.Spec {
	spec := network.Spec{Arch: arch, Classes: classes, Narrow: o.Narrow, AllViews: arch == network.Triview && allViews && !o.PlotOnly}
	if network.Archs[arch].Bands {
		spec.Wavelet, spec.Levels = cmp.Or(o.Wavelet, "haar"), cmp.Or(o.Levels, 1)
	}
	return spec
}

// build trains the recipe's networks, and makes a calibrated ensemble of them and the joined ones.
func (r *run) build(ctx context.Context, m *model.Model) error {
	archs, err := r.architectures()
	if err != nil {
		return err
	}
	var members, joined []*model.Member
	for _, other := range r.Join {
		if !r.hasClassesOf(other) {
			return fmt.Errorf("model %s cannot join the vote: its classes are not those of the data and the other models", other.Name)
		}
		for _, member := range other.Full.Members {
			joined = append(joined, new(*member))
		}
	}
	// Every download comes first, so that none can fail after hours of training.
	for _, arch := range archs {
		member, err := r.newMember(ctx, arch)
		if err != nil {
			return err
		}
		members = append(members, member)
	}
	for _, member := range members {
		teachers := r.Teachers
		if member.Spec.Arch == network.Hybrid && teachers == nil {
			if teachers, err = r.trainTeachers(ctx); err != nil {
				return err
			}
		}
		if err := r.trainMember(ctx, member, teachers, nil); err != nil {
			return err
		}
	}
	members = append(members, joined...)
	for i, member := range members {
		if slices.ContainsFunc(members[:i], func(other *model.Member) bool { return other.Name == member.Name }) {
			member.Name = fmt.Sprint(member.Name, "-", i+1)
		}
	}
	m.Full = &model.Ensemble{Members: members, Adaptive: r.Adaptive}
	return r.calibrate(ctx, m.Full, r.Weights, nil)
}

// hasClassesOf reports whether another model's outputs are the same classes, in the same order.
func (r *run) hasClassesOf(other *model.Model) bool {
	return slices.EqualFunc(other.Classes, r.classes, func(a, b model.Class) bool { return a.Name == b.Name })
}

func (r *run) newMember(ctx context.Context, arch string) (*model.Member, error) {
	member := &model.Member{Name: arch, Spec: r.spec(arch, len(r.classes), r.set.AllViews), Weight: 1}
	var err error
	if member.Weights, err = member.Spec.Initial(r.Seed); err != nil {
		return nil, err
	}
	return member, r.pretrain(ctx, member)
}

// trainMember trains a member from the weights that it holds. adjust may change the recipe's settings before the user does.
func (r *run) trainMember(ctx context.Context, member *model.Member, teachers []*model.Model, adjust func(*Settings)) error {
	s := defaults(member.Spec.Arch, len(r.training), r.engine.GPU)
	if adjust != nil {
		adjust(&s)
	}
	if err := s.override(r.Settings); err != nil {
		return err
	}
	if teachers == nil {
		s.Distil = 0
	}
	soft, err := r.softTargets(ctx, teachers, s.Temperature)
	if err != nil {
		return err
	}
	member.Settings = s.values()
	if member.Spec.Arch == network.Hybrid && s.FromTeachers && r.From == nil {
		r.startFromTeachers(member, teachers)
	}
	first := &fit{run: r, name: member.Name, spec: member.Spec, settings: s, start: member.Weights, teacher: soft}
	member.Weights, member.History, err = first.train(ctx)
	if err != nil || member.Spec.Arch != network.Hybrid || s.FusionEpochs == 0 {
		return err
	}
	return r.trainFusion(ctx, member, first)
}

// softTargets asks the teachers about each training sample, once and unaugmented, and averages their answers.
// A teacher has no say on a sample of a class that it does not know.
func (r *run) softTargets(ctx context.Context, teachers []*model.Model, temperature float64) (map[int][]float64, error) {
	soft := map[int][]float64{}
	for _, teacher := range teachers {
		theirs := make([]int, len(r.classes))
		finder := teacher.ClassFinder()
		for class := range theirs {
			theirs[class] = finder.Find("", r.classes[class].Name)
		}
		known := slices.DeleteFunc(slices.Clone(r.training), func(sample int) bool { return theirs[r.labels[sample]] < 0 })
		if len(known) == 0 {
			return nil, fmt.Errorf("model %s cannot teach: it knows none of the data's classes", teacher.Name)
		}
		evidence, err := r.examine(ctx, teacher.Full, known, "asking "+teacher.Name)
		if err != nil {
			return nil, err
		}
		for i, sample := range known {
			vote, _ := teacher.Full.Vote(teacher.Full.Weights(), evidence[i].Probabilities)
			ours := make([]float64, len(r.classes))
			for class, their := range theirs {
				if their >= 0 {
					ours[class] = vote[their]
				}
			}
			if soft[sample] == nil {
				soft[sample] = make([]float64, len(ours))
			}
			for class, p := range model.Temper(ours, temperature) {
				soft[sample][class] += p / float64(len(teachers))
			}
		}
	}
	return soft, nil
}
