package model

import (
	"math"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/view"
)

// An Opinion is what one side of a model, its networks or its index, makes of a sample.
type Opinion interface {
	// Probability is that of a class, up to a factor that all classes share.
	Probability(class int) float64
	// DistanceTo is how far the sample lies from a class. Up to 1, this side would vouch for it.
	DistanceTo(class int) float64
}

// Fusion says how the index's opinion and the networks' become one score.
type Fusion struct {
	// NetworkWeight is the power to which the networks' probabilities are raised, beside the index's.
	NetworkWeight float64 `json:"network_weight"`
	Temperature   float64 `json:"temperature"`
	MinConfidence float64 `json:"min_confidence"`
	// MinEvidence is the share of a sample's distinctive tokens that names a family by itself.
	MinEvidence float64 `json:"min_evidence"`
	// MinSupported is the lower share that is enough where the networks vouch for the family too.
	MinSupported float64 `json:"min_supported"`
	// Partial is set if the index lacks the networks' training samples. It then speaks only for what it recognises.
	Partial bool `json:"partial,omitempty"`
}

// DefaultFusion holds where nothing has been fitted.
var DefaultFusion = Fusion{NetworkWeight: 0.25, Temperature: 0.4, MinConfidence: 0.6, MinEvidence: 0.3, MinSupported: 0.1}

const (
	// packedEvidence is the least that names a packed file. The networks see only
	// its packer, and files under one packer share bits of compressed start-up code.
	packedEvidence = 0.4
	// nearCopy is the similarity from which a file is as benign as the sample that it resembles.
	nearCopy = 0.9
	// maxDistance stands for a sample that shares nothing with a class.
	maxDistance = 99
)

// indexOpinion is a match as an [Opinion].
type indexOpinion struct {
	*index.Match
	minEvidence float64
}

func (o indexOpinion) Probability(class int) float64 {
	const noise = 0.03 // below which similarities mean nothing
	c := o.Classes[class]
	if c.Evidence == 0 {
		return c.Similarity + noise
	}
	return (c.Similarity + noise) * math.Exp(2*c.Evidence)
}

func (o indexOpinion) DistanceTo(class int) float64 {
	return min(maxDistance, o.minEvidence/o.Classes[class].Evidence)
}

// logits joins two opinions, before the temperature.
func (f *Fusion) logits(networks, known Opinion, classes int) []float64 {
	logits := make([]float64, classes)
	for class := range logits {
		// The networks cannot veto strong evidence: they never saw a taught family, and a prefix blinds them.
		evidence := f.MinEvidence / known.DistanceTo(class)
		floor := 0.001 + evidence*evidence
		logits[class] = math.Log(known.Probability(class)) + f.NetworkWeight*math.Log(networks.Probability(class)+floor)
	}
	return logits
}

// fuse turns the networks' score into the whole model's.
func (m *Model) fuse(s *Score, match *index.Match, v *view.Views) {
	f := m.Fusion
	networks, known := s.Networks, indexOpinion{match, f.MinEvidence}
	s.Match = match
	logits := f.logits(networks, known, len(m.Classes))
	best := metrics.ArgMax(logits)

	byIndex, byNetworks := m.distances(s, best, v)
	if f.Partial && byIndex > 1 {
		return
	}
	for class := range logits {
		logits[class] /= f.Temperature
	}
	s.Calibrated = Softmax(logits)
	s.Best = best
	s.Distance = min(byIndex, byNetworks, maxDistance)
	s.MinConfidence = f.MinConfidence
	s.Fused = true
	if m.Classes[best].Role == Benign {
		// However benign the rest of the file is, it may carry a family's code.
		s.Distance = max(s.Distance, m.suspicion(known, best))
	} else if byIndex <= 1 && m.suspicion(known, best) < 1 {
		// Evidence for one family alone settles it, unless the user asked for a confidence too.
		s.MinConfidence = m.Card.Rejection.MinConfidence
	}
}

// distances returns how far a sample lies from a class by the index alone, and by the networks with the index's support.
func (m *Model) distances(s *Score, class int, v *view.Views) (byIndex, byNetworks float64) {
	if m.Classes[class].Role != Family {
		// Holding a harmless program's tokens clears nothing, as malware can hold them too.
		return m.distanceToNearCopy(s.Match, class), s.Networks.DistanceTo(class)
	}
	evidence := s.Match.Classes[class].Evidence
	least := 0.0
	if evidence > 0 && facts.HeadLooksPacked(v.Head) { // with no evidence, no threshold is met
		least = packedEvidence
	}
	byIndex = max(least, m.Fusion.MinEvidence) / evidence
	if !s.vouchesFor(class) {
		return byIndex, maxDistance
	}
	return byIndex, max(s.Networks.DistanceTo(class), max(least, m.Fusion.MinSupported)/evidence)
}

// vouchesFor reports whether the networks are confident of a class.
func (s *Score) vouchesFor(class int) bool {
	return s.Networks.Probability(class) >= s.By.Calibration.MinConfidence
}

func (m *Model) distanceToNearCopy(match *index.Match, class int) float64 {
	if len(match.Nearest) == 0 || m.Index.Samples[match.Nearest[0].Sample].Class != class {
		return maxDistance
	}
	return min(maxDistance, nearCopy/match.Nearest[0].Similarity)
}

// suspicion is above 1 if there is enough evidence for some family other than best.
func (m *Model) suspicion(known Opinion, best int) (highest float64) {
	for class, c := range m.Classes {
		if c.Role == Family && class != best {
			highest = max(highest, 1/known.DistanceTo(class))
		}
	}
	return highest
}

// nameable reports whether a sample has enough evidence of some family for networks to name it, where distances are multiplied by strictness.
func (m *Model) nameable(s *Score, strictness float64) bool {
	const noClass = -1
	supported := indexOpinion{s.Match, min(m.Fusion.MinSupported, m.Fusion.MinEvidence)}
	return m.suspicion(supported, noClass) >= strictness
}

// recognise gives a sample that the model was told about its own label.
func (s *Score) recognise(class int) {
	s.Calibrated = make([]float64, len(s.Calibrated))
	s.Calibrated[class] = 1
	s.Best = class
	s.Distance = 0
	s.Known = true
}

// Alone returns the classes that the networks and the index would each pick. Without tokens, the index has to follow the networks.
func (m *Model) Alone(s *Score) (networks, known int) {
	favourite := func(o Opinion) (best int) {
		for class := range m.Classes {
			if o.Probability(class) > o.Probability(best) {
				best = class
			}
		}
		return best
	}
	networks = favourite(s.Networks)
	if s.Match == nil {
		return networks, networks
	}
	return networks, favourite(indexOpinion{s.Match, m.Fusion.MinEvidence})
}
