package cluster

import (
	"cmp"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
)

// fullCount is the number of tokens that a file is taken to have at least, so that a handful of shared ones is no likeness.
var fullCount = [tokens.Kinds]int{tokens.Grams: profileSize, tokens.Words: 32}

// chanceWords is how many shared words count for nothing. Unrelated programs of one compiler or packer share a few that the table lacks.
const chanceWords = 2

// centroidSize is how many tokens of each kind a centroid keeps once it has twice as many.
const centroidSize = 4 * profileSize

// A vector gives weights to hashes, which are ascending.
type vector struct {
	hashes []uint32
	// weights is nil for one file, whose hashes all have the weight uniform.
	weights []float32
	uniform float32
}

func (v *vector) weight(i int) float32 {
	if v.weights == nil {
		return v.uniform
	}
	return v.weights[i]
}

func (v *vector) add(hash uint32, weight float32) {
	v.hashes = append(v.hashes, hash)
	v.weights = append(v.weights, weight)
}

func (v *vector) dot(other *vector) float64 {
	sum := 0.0
	for i, j := 0, 0; i < len(v.hashes) && j < len(other.hashes); {
		switch a, b := v.hashes[i], other.hashes[j]; {
		case a < b:
			i++
		case a > b:
			j++
		default:
			sum += float64(v.weight(i)) * float64(other.weight(j))
			i++
			j++
		}
	}
	return sum
}

// plus returns the sum of two vectors.
func (v *vector) plus(other *vector) vector {
	most := len(v.hashes) + len(other.hashes)
	sum := vector{hashes: make([]uint32, 0, most), weights: make([]float32, 0, most)}
	for i, j := 0, 0; i < len(v.hashes) || j < len(other.hashes); {
		switch {
		case j == len(other.hashes) || i < len(v.hashes) && v.hashes[i] < other.hashes[j]:
			sum.add(v.hashes[i], v.weight(i))
			i++
		case i == len(v.hashes) || v.hashes[i] > other.hashes[j]:
			sum.add(other.hashes[j], other.weight(j))
			j++
		default:
			sum.add(v.hashes[i], v.weight(i)+other.weight(j))
			i++
			j++
		}
	}
	return sum
}

// heaviest returns the n heaviest hashes. Among equal weights the smallest hashes stay, as in every profile.
func (v *vector) heaviest(n int) vector {
	if len(v.hashes) <= n {
		return *v
	}
	if v.weights == nil {
		return vector{hashes: v.hashes[:n], uniform: v.uniform}
	}
	sorted := slices.Clone(v.weights)
	slices.Sort(sorted)
	sorted = sorted[len(sorted)-n:]
	lightest := sorted[0]
	ties := 0
	for ties < n && sorted[ties] == lightest {
		ties++
	}
	var kept vector
	for i, weight := range v.weights {
		switch cmp.Compare(weight, lightest) {
		case 1:
			kept.add(v.hashes[i], weight)
		case 0:
			if ties > 0 {
				kept.add(v.hashes[i], weight)
				ties--
			}
		}
	}
	return kept
}

// A centroid is the sum of some files' vectors. The dot product of two, over their
// sizes, is the mean cosine of all pairs across them, with no pair being visited.
type centroid struct {
	vectors [tokens.Kinds]vector
	files   int
	// wordless sums how far each file falls short of fullCount words, from 0 to 1.
	wordless float64
	// wordWeight sums the weight that each file gives to one word.
	wordWeight float64
}

func newCentroid(p *Profile) *centroid {
	c := &centroid{files: 1}
	for kind, hashes := range p.hashes {
		length := math.Sqrt(float64(max(len(hashes), fullCount[kind])))
		c.vectors[kind] = vector{hashes: hashes, uniform: float32(1 / length)}
	}
	c.wordWeight = float64(c.vectors[tokens.Words].uniform)
	missing := max(0, fullCount[tokens.Words]-len(p.hashes[tokens.Words]))
	c.wordless = math.Sqrt(float64(missing) / float64(fullCount[tokens.Words]))
	return c
}

func (c *centroid) plus(other *centroid) *centroid {
	sum := &centroid{
		files:      c.files + other.files,
		wordless:   c.wordless + other.wordless,
		wordWeight: c.wordWeight + other.wordWeight,
	}
	for kind := range sum.vectors {
		v := c.vectors[kind].plus(&other.vectors[kind])
		if len(v.hashes) > 2*centroidSize {
			v = v.heaviest(centroidSize)
		}
		sum.vectors[kind] = v
	}
	return sum
}

// similarity is the geometric mean of the cosines of grams and of words, so both must agree:
// one compiler gives shared grams alone, and one API shared words alone.
// Where files have few words, the square of the grams' cosine stands in for them.
func (c *centroid) similarity(other *centroid) float64 {
	pairs := float64(c.files) * float64(other.files)
	grams := c.vectors[tokens.Grams].dot(&other.vectors[tokens.Grams]) / pairs
	if grams == 0 {
		return 0
	}
	words := c.vectors[tokens.Words].dot(&other.vectors[tokens.Words])
	words = max(0, words-chanceWords*c.wordWeight*other.wordWeight)
	words += grams * grams * c.wordless * other.wordless
	return min(1, math.Sqrt(grams*words/pairs))
}
