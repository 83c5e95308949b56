package train

import (
	"context"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// trainTeachers trains the hybrid's backbones, each by itself.
func (r *run) trainTeachers(ctx context.Context) (teachers []*model.Model, err error) {
	for _, arch := range network.Backbones {
		member, err := r.newMember(ctx, arch)
		if err != nil {
			return nil, err
		}
		member.Name += " teacher"
		if err := r.trainMember(ctx, member, nil, nil); err != nil {
			return nil, err
		}
		alone := &model.Ensemble{Members: []*model.Member{member}}
		teachers = append(teachers, &model.Model{Name: member.Name, Classes: r.classes, Full: alone})
	}
	return teachers, nil
}

// startFromTeachers gives each of the hybrid's backbones the weights of the first teacher that is the same network.
func (r *run) startFromTeachers(hybrid *model.Member, teachers []*model.Model) {
	for _, backbone := range network.Backbones {
		spec := hybrid.Spec
		spec.Arch = backbone
		for _, teacher := range teachers {
			members := teacher.Full.Members
			same := slices.IndexFunc(members, func(m *model.Member) bool { return m.Spec == spec })
			if same >= 0 && r.hasClassesOf(teacher) {
				hybrid.Weights.Nest(backbone, members[same].Weights)
				r.Progress.Notef("%s: its %s backbone starts from %s", hybrid.Name, backbone, teacher.Name)
				break
			}
		}
	}
}

// trainFusion is the hybrid's second phase, in which the backbones are frozen. It keeps the first phase's weights unless it does better.
func (r *run) trainFusion(ctx context.Context, hybrid *model.Member, first *fit) error {
	second := &fit{
		run:       r,
		name:      hybrid.Name + " fusion",
		spec:      hybrid.Spec,
		settings:  first.settings,
		start:     hybrid.Weights,
		teacher:   first.teacher,
		keepStart: true,
		frozen:    inBackbone,
	}
	second.settings.Epochs = first.settings.FusionEpochs
	second.settings.Rate = first.settings.FusionRate
	second.settings.Schedule = "cosine"
	weights, history, err := second.train(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(history, func(e model.Epoch) bool { return e.Kept }) {
		for i := range hybrid.History {
			hybrid.History[i].Kept = false
		}
	}
	hybrid.Weights = weights
	hybrid.History = append(hybrid.History, history...)
	return nil
}

func inBackbone(weight string) bool {
	module, _, _ := strings.Cut(weight, ".")
	return slices.Contains(network.Backbones, module)
}
