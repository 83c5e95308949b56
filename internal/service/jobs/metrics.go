package jobs

import (
	"context"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics is what the process tells Prometheus.
type Metrics struct {
	*prometheus.Registry
	Requests *prometheus.HistogramVec

	accepted, refused prometheus.Counter
	results           *prometheus.CounterVec
	analysis          prometheus.Histogram
}

func newMetrics(s *Service) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "malkin_queue_depth", Help: "Samples that wait for a worker."}, func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if n, err := s.Store.Depth(ctx); err == nil {
			return float64(n)
		}
		return math.NaN()
	})
	return &Metrics{
		Registry: registry,
		Requests: add.NewHistogramVec(prometheus.HistogramOpts{Name: "malkin_http_request_seconds", Help: "Time to answer a request."}, []string{"method", "code"}),
		accepted: add.NewCounter(prometheus.CounterOpts{Name: "malkin_samples_accepted_total", Help: "Submissions acknowledged."}),
		refused:  add.NewCounter(prometheus.CounterOpts{Name: "malkin_samples_refused_total", Help: "Submissions refused or broken off."}),
		results:  add.NewCounterVec(prometheus.CounterOpts{Name: "malkin_results_total", Help: "Samples analysed."}, []string{"status", "action"}),
		analysis: add.NewHistogram(prometheus.HistogramOpts{Name: "malkin_analysis_seconds", Help: "Time to analyse a sample."}),
	}
}
