package web

import (
	"cmp"
	"net/http"

	"github.com/malkin-project/malkin/internal/service/store"
)

func (s *site) modelPages() {
	s.handle("GET /models", store.Analyst, func(v *visit) error {
		models, err := s.Models.Models(v.r.Context())
		events, auditErr := s.Audit(v.r.Context(), store.AuditQuery{Event: "model-", Limit: 15})
		if err = cmp.Or(err, auditErr); err != nil {
			return err
		}
		retraining, err := s.Learning.Retraining(v.r.Context())
		if err != nil {
			return err
		}
		v.Tab = "models"
		if retraining.State == store.Running {
			v.w.Header().Set("Refresh", "2")
		}
		return s.show(v, http.StatusOK, "models", struct {
			Models     []store.Model
			Events     []store.Event
			Retraining store.Retraining
		}{models, events, retraining})
	})
	s.handle("POST /models/retrain", store.Admin, func(v *visit) error { return v.then("/models", s.ModelWork.Retrain(v.r.Context(), v.Name)) })
	s.handle("POST /models/rollback", store.Admin, s.rollBack)
	s.handle("GET /models/promote", store.Admin, s.confirmPromotion)
	s.handle("POST /models/promote", store.Admin, s.promote)
}
