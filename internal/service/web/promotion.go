package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/malkin-project/malkin/internal/service/store"
)

// afterSwitch goes back to the models. A second click finds its model live, which is what it asked for.
func (v *visit) afterSwitch(err error) error {
	if errors.Is(err, store.ErrLiveAlready) {
		err = nil
	}
	return v.then("/models", err)
}

func (s *site) rollBack(v *visit) error {
	target := v.field("to")
	if target == "" {
		return fmt.Errorf("%w: a rollback must name its model; load the page again", store.ErrInvalid)
	}
	return v.afterSwitch(s.ModelWork.RollBack(v.r.Context(), v.Name, target))
}

func (s *site) findModel(v *visit, id string) (store.Model, error) {
	models, err := s.Models.Models(v.r.Context())
	if err != nil {
		return store.Model{}, err
	}
	i := slices.IndexFunc(models, func(m store.Model) bool { return m.ID == id })
	if i < 0 {
		return store.Model{}, fmt.Errorf("%w: there is no such model", store.ErrNotFound)
	}
	return models[i], nil
}

// promote asks first if the model failed the gate. The confirmation names the model that it replaces.
func (s *site) promote(v *visit) error {
	m, err := s.findModel(v, v.field("id"))
	if err != nil {
		return err
	}
	replacing := v.field("replacing")
	if m.FailedGate() && replacing == "" {
		return v.goTo("/models/promote?id=" + url.QueryEscape(m.ID))
	}
	return v.afterSwitch(s.ModelWork.Promote(v.r.Context(), v.Name, m.ID, replacing))
}

func (s *site) confirmPromotion(v *visit) error {
	m, err := s.findModel(v, v.r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	if m.State == store.Live || !m.FailedGate() {
		return v.goTo("/models")
	}
	live, err := s.Models.LiveModel(v.r.Context())
	if err != nil {
		return err
	}
	v.Tab = "models"
	return s.show(v, http.StatusOK, "promotion", struct{ Model, Live store.Model }{m, live})
}
