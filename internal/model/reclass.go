package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/network"
)

// WithClasses returns the member with other classes. from gives each one's
// place among the old classes, or -1; the rows of those come from fresh.
func (m Member) WithClasses(from []int, fresh func(network.Param) network.Tensor) (*Member, error) {
	// The tensors that have a row for each class are those that change with the number of classes.
	other := m.Spec
	other.Classes = len(from) + 1
	otherParams, err := other.Params()
	if err != nil {
		return nil, err
	}
	m.Spec.Classes = len(from)
	params, err := m.Spec.Params()
	if err != nil {
		return nil, err
	}
	m.Weights = maps.Clone(m.Weights)
	for i, p := range params {
		if slices.Equal(p.Dims, otherParams[i].Dims) {
			continue
		}
		rows := fresh(p)
		for class, old := range from {
			if old >= 0 {
				copy(rows.Row(class), m.Weights[p.Name].Row(old))
			}
		}
		m.Weights[p.Name] = rows
	}
	return &m, nil
}

// silent is a classifier's rows for classes that it never picks.
func silent(p network.Param) network.Tensor {
	rows := network.NewTensor(p.Dims...)
	if strings.HasSuffix(p.Name, ".bias") {
		for i := range rows.Data {
			rows.Data[i] = -1000
		}
	}
	return rows
}

// withClasses returns the ensemble with other classes, as [Member.WithClasses] takes them. It never picks a new one.
func (e Ensemble) withClasses(from []int) (*Ensemble, error) {
	e.Members = slices.Clone(e.Members)
	for i, member := range e.Members {
		changed, err := member.WithClasses(from, silent)
		if err != nil {
			return nil, err
		}
		e.Members[i] = changed
	}
	old := e.Calibration
	prototypes := network.Tensor{Dims: []int{0, old.Prototypes.Dims[1]}}
	e.Calibration.Classes = make([]ClassCalibration, len(from))
	byClass := old.PrototypesByClass()
	for class, place := range from {
		e.Calibration.Classes[class] = ClassCalibration{Limits: [2]float64{minLimit, minLimit}}
		if place < 0 {
			continue
		}
		e.Calibration.Classes[class] = old.Classes[place]
		prototypes.Dims[0] += len(byClass[place])
		for _, row := range byClass[place] {
			prototypes.Data = append(prototypes.Data, row...)
		}
	}
	e.Calibration.Prototypes = prototypes
	return &e, nil
}
