package model

import (
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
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
	// Partial is set if the index lacks the networks' training samples. It then speaks only for what it recognises.
	Partial bool `json:"partial,omitempty"`
}

// DefaultFusion holds where nothing has been fitted.
var DefaultFusion = Fusion{NetworkWeight: 0.25, Temperature: 0.4, MinConfidence: 0.6, MinEvidence: 0.3}

const (
	// supportedShare is how much of MinEvidence is enough where the networks vouch for the family too.
	supportedShare = 1.0 / 3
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
func (m *Model) fuse(s *Score, match *index.Match) {
	f := m.Fusion
	networks, known := s.Networks, indexOpinion{match, f.MinEvidence}
	s.Match = match
	logits := f.logits(networks, known, len(m.Classes))
	best := metrics.ArgMax(logits)

	distance := known.DistanceTo(best)
	if m.Classes[best].Role != Family {
		// Holding a harmless program's tokens clears nothing, as malware can hold them too.
		distance = m.distanceToNearCopy(match, best)
	}
	if f.Partial && distance > 1 {
		return
	}
	vouched := networks.DistanceTo(best)
	if m.Classes[best].Role == Family {
		vouched = max(vouched, distance*supportedShare)
		if networks.Probability(best) < s.MinConfidence {
			vouched = maxDistance
		}
	}
	for class := range logits {
		logits[class] /= f.Temperature
	}
	s.Calibrated = Softmax(logits)
	s.Best = best
	s.Distance = min(distance, vouched)
	s.MinConfidence = f.MinConfidence
	s.Fused = true
	if m.Classes[best].Role == Benign {
		// However benign the rest of the file is, it may carry a family's code.
		s.Distance = max(s.Distance, m.suspicion(known, best))
	} else if distance <= 1 && m.suspicion(known, best) < 1 {
		// Evidence for one family alone settles it, unless the user asked for a confidence too.
		s.MinConfidence = m.Card.Rejection.MinConfidence
	}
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

// recognise gives a sample that the model was told about its own label.
func (s *Score) recognise(class int) {
	s.Calibrated = make([]float64, len(s.Calibrated))
	s.Calibrated[class] = 1
	s.Best = class
	s.Distance = 0
	s.Known = true
}

// Fit sets the weight, the temperature and the confidence threshold from the scores of held-out samples.
func (f *Fusion) Fit(held []Score, truth []int, r Rejection) {
	type fit struct {
		weight, temperature, cost float64
		votes                     [][]float64
	}
	best := fit{weight: f.NetworkWeight, temperature: f.Temperature, cost: math.Inf(1)}
	for _, weight := range []float64{0.05, 0.1, 0.17, 0.25, 0.35, 0.5, 0.7, 1} {
		if len(held) == 0 {
			break
		}
		trial := Fusion{NetworkWeight: weight, MinEvidence: f.MinEvidence}
		votes := make([][]float64, len(held))
		for i, s := range held {
			votes[i] = Softmax(trial.logits(s.Networks, indexOpinion{s.Match, f.MinEvidence}, len(s.Calibrated)))
		}
		temperature := fitTemperature(votes, truth)
		// A small or easy validation part says little, and then the weight stays near its default.
		departure := math.Log(weight / DefaultFusion.NetworkWeight)
		cost := temperedLoss(votes, truth, temperature) + 2*departure*departure
		if cost < best.cost {
			best = fit{weight, temperature, cost, votes}
		}
	}
	f.NetworkWeight = best.weight
	f.Temperature = best.temperature
	f.MinConfidence = r.MinConfidence
	if r.MinConfidence == 0 {
		f.MinConfidence = fitConfidence(best.votes, truth, best.temperature)
	}
}

// FitEvidence raises the evidence that names a family above what nearly all strangers have.
// Families that are close kin would raise it without end, so it has a ceiling.
func (f *Fusion) FitEvidence(strangers []Score, classes []Class) {
	const keptOut, ceiling = 0.97, 0.6
	var evidence []float64
	for _, s := range strangers {
		if classes[s.Best].Role == Family {
			evidence = append(evidence, s.Match.Classes[s.Best].Evidence)
		} else {
			evidence = append(evidence, 0)
		}
	}
	f.MinEvidence = DefaultFusion.MinEvidence
	if len(evidence) > 0 {
		slices.Sort(evidence)
		justAbove := 1.01 * evidence[int(keptOut*float64(len(evidence)-1))]
		f.MinEvidence = min(max(f.MinEvidence, justAbove), ceiling)
	}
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
