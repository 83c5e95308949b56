package index

import "math"

const (
	// maxClasses is how many classes may hold a token before it is ignored. It would weigh next to nothing, and cost the most time.
	maxClasses = 8
	// persistentFrom is how many samples of a class must hold a token for it to count in full.
	persistentFrom = 5
	// loneWeight is the share of a sample that a token counts as if only one sample holds it.
	// It lets a close variant of an odd sample be named, where that sample shares nothing with its class.
	loneWeight = 0.01
)

// sampleTotals sums the weights of one sample's tokens of one kind.
type sampleTotals struct {
	count      int32
	similarity float32
	evidence   float32
}

// weights are what a token adds to the totals of a sample that holds it.
type weights struct{ similarity, evidence float32 }

// weightsOf weighs a token that some number of classes hold. If that is one, it is owner, and holders counts its samples.
// Model files do not store weights, so this is part of their format.
func (t *table) weightsOf(token, classes, holders, owner int) weights {
	if classes > maxClasses {
		return weights{}
	}
	if len(t.reach) == 1 {
		return t.unlabelledWeights(token, holders)
	}
	if classes == 1 && t.flags[token]&sharedFlag != 0 {
		classes = 2
	}
	w := weights{similarity: 1 / float32(classes*classes)}
	if classes == 1 && t.flags[token]&commonplaceFlag == 0 {
		w.evidence = t.persistence(t.hashes[token], holders, owner)
	}
	return w
}

// unlabelledWeights weighs a token in an index of one class, where only the built-in table can tell what is mere runtime.
func (t *table) unlabelledWeights(token, holders int) weights {
	const commonWeight, manyHolders = 0.02, 64
	switch {
	case t.flags[token]&commonplaceFlag == 0:
		w := rarity(holders)
		return weights{similarity: w, evidence: w}
	case holders <= manyHolders:
		return weights{similarity: commonWeight * rarity(holders)}
	}
	return weights{}
}

func computeRarity(holders int) float32 { return float32(1 / math.Log2(float64(1+holders))) }

// rarities holds computeRarity for the few holders that most tokens have.
var rarities = func() (table [1024]float32) {
	for holders := range table {
		table[holders] = computeRarity(holders)
	}
	return table
}()

func rarity(holders int) float32 {
	if holders < len(rarities) {
		return rarities[holders]
	}
	return computeRarity(holders)
}

// persistence is about the chance that another sample of the class holds a token too.
func (t *table) persistence(hash uint32, holders, class int) float32 {
	others := -1 // the samples whose sketches reach as far as the hash, but for one holder
	for _, limit := range t.reach[class] {
		if limit >= hash {
			others++
		}
	}
	if others < 1 {
		return 1
	}
	return min(1, (float32(holders-1)+loneWeight)/float32(others))
}

// weigh counts the classes of each token, and totals the weights of each sample.
func (t *table) weigh(samples []Sample, classes int) {
	t.reach = make([][persistentFrom]uint32, classes)
	classOf := make([]int32, len(samples)) // far smaller than samples, which would not fit the processor's cache
	for i, limit := range t.limits {
		classOf[i] = int32(samples[i].Class)
		highest := &t.reach[samples[i].Class]
		for rank := range highest {
			if limit > highest[rank] {
				highest[rank], limit = limit, highest[rank]
			}
		}
	}
	t.classes = make([]uint8, len(t.hashes))
	t.samples = make([]sampleTotals, len(samples))
	for token := range t.hashes {
		holders := t.holdersOf(token)
		count := 1
		for i := 1; i < len(holders); i++ {
			if classOf[holders[i]] != classOf[holders[i-1]] {
				count++
			}
		}
		t.classes[token] = uint8(min(count, math.MaxUint8))
		w := t.weightsOf(token, count, len(holders), int(classOf[holders[0]]))
		for _, holder := range holders {
			totals := &t.samples[holder]
			totals.count++
			totals.similarity += w.similarity
			totals.evidence += w.evidence
		}
	}
}
