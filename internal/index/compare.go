package index

import (
	"math"
	"sort"

	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	// evidencePrior is added to a sample's total evidence, so that a few tokens cannot make a large share.
	evidencePrior = 3
	// maxGramWeight is how many words a sample's grams can outweigh. Programs that
	// link one library share many grams, so words decide wherever there are enough.
	maxGramWeight = 10
	// gramsAlone discounts the share of grams, where that is all the evidence there is.
	gramsAlone = 0.35
	// enoughTokens is how many of one kind a sample needs for that kind to count in full in its similarity.
	enoughTokens = 16
)

// queryKind is a file's side of the comparison, for one kind of token.
type queryKind struct {
	sketch tokens.Sketch
	// known is the weight of its tokens that the index holds, and steps has the running total.
	known float64
	steps []step
}

// A step is a known token of the file, with the weight of all up to it.
type step struct {
	hash  uint32
	total float32
}

func (q *queryKind) add(hash uint32, weight float32) {
	q.known += float64(weight)
	q.steps = append(q.steps, step{hash, float32(q.known)})
}

// weightUpTo totals the file's tokens as far as a limit. Those that the index does not hold weigh 1.
func (q *queryKind) weightUpTo(limit uint32) float64 {
	all := sort.Search(len(q.sketch.Hashes), func(i int) bool { return q.sketch.Hashes[i] > limit })
	known := sort.Search(len(q.steps), func(i int) bool { return q.steps[i].hash > limit })
	if known == 0 {
		return float64(all)
	}
	return float64(all-known) + float64(q.steps[known-1].total)
}

// A comparison is of a file with one sample.
type comparison struct {
	// similarity and evidence are as in [ClassMatch].
	similarity, evidence float64
	// By kind: the weight that the two share, and that kind's part of a cosine but for the file's norm.
	shared, part [tokens.Kinds]float64
}

func (ix *Index) compare(file *[tokens.Kinds]queryKind, sample int, o *overlap) (c comparison) {
	var held, possible, voices [tokens.Kinds]float64
	for kind, t := range ix.tables {
		voices[kind] = min(1, float64(t.samples[sample].count)/enoughTokens)
	}
	for kind, t := range ix.tables {
		totals := t.samples[sample]
		// Two sketches can be compared only as far as both reach. Hashes are uniform, so totals shrink in proportion.
		ratio := (float64(file[kind].sketch.Limit) + 1) / (float64(t.limits[sample]) + 1)
		sampleShare := min(1, ratio)
		fileShare := min(1, 1/ratio)
		held[kind] = float64(o.shared[kind].evidence)
		possible[kind] = max(held[kind], sampleShare*float64(totals.evidence)+float64(o.gained[kind].evidence))
		shared := float64(o.shared[kind].similarity)
		if shared == 0 {
			continue
		}
		sampleNorm := max(shared, sampleShare*float64(totals.similarity)+float64(o.gained[kind].similarity))
		voice := voices[kind] / (voices[tokens.Grams] + voices[tokens.Words])
		c.shared[kind] = shared
		c.part[kind] = voice * shared / math.Sqrt(sampleNorm)
		c.similarity += c.part[kind] / math.Sqrt(max(shared, fileShare*file[kind].known))
	}
	c.evidence = evidenceShare(held, possible)
	return c
}

// cosine is the similarity over all tokens, given the file's norm for each kind. With norms of 0, it is an upper bound.
func (c *comparison) cosine(fileNorms [tokens.Kinds]float64) (sum float64) {
	for kind, part := range c.part {
		if part > 0 {
			sum += part / math.Sqrt(max(c.shared[kind], fileNorms[kind]))
		}
	}
	return min(sum, 1)
}

// evidenceShare pools the weights of the distinctive tokens that a file holds, of those that it could hold.
func evidenceShare(held, possible [tokens.Kinds]float64) float64 {
	gramScale := maxGramWeight / max(possible[tokens.Grams], maxGramWeight)
	pooledHeld := held[tokens.Words] + gramScale*held[tokens.Grams]
	pooledPossible := possible[tokens.Words] + gramScale*possible[tokens.Grams]
	gramShare := held[tokens.Grams] / (possible[tokens.Grams] + evidencePrior)
	return max(pooledHeld/(pooledPossible+evidencePrior), gramsAlone*gramShare)
}
