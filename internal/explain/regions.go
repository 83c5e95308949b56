package explain

import (
	"cmp"
	"encoding/hex"
	"io"
	"math"
	"slices"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

const (
	maxRegions = 8
	maxBins    = 4096
	minBin     = 32 // bytes
	// realShare is the share of the evidence from which a view may make proposals that are vague or slow to find.
	realShare = 0.25
)

// propose lets each view propose ranges.
func (x *explainer) propose() (proposed []result.Region, err error) {
	for _, r := range x.SharedRanges {
		proposed = append(proposed, result.Region{View: tokensView, Offset: r.Offset, Length: r.Length})
	}
	if x.readsAllImages() && (!x.costly() || x.Views[pairsView] >= realShare) {
		scores, bin, err := x.tracePairs()
		if err != nil {
			return nil, err
		}
		proposed = append(proposed, x.peaks(pairsView, scores, float64(bin))...)
	}
	if len(x.Fields) > 0 {
		proposed = append(proposed, result.Region{View: headView, Length: min(view.HeadSize, x.Layout.Length)})
	}
	// A map is blurred over many rows, so it proposes only where it has a real share of the evidence.
	if x.Views[plotView] >= realShare {
		rows := make([]float64, view.PlotSide)
		for i, heat := range x.Overall().Values {
			rows[i/view.PlotSide] += float64(heat)
		}
		proposed = append(proposed, x.peaks(plotView, rows, float64(x.Layout.Rows)*float64(x.Layout.Width)/view.PlotSide)...)
	}
	return x.affordable(proposed), nil
}

// affordable drops the proposals that would have a large file drawn too often. Each view keeps its first one.
func (x *explainer) affordable(proposed []result.Region) []result.Region {
	if !x.costly() {
		return proposed
	}
	drawn := map[string]int{}
	return slices.DeleteFunc(proposed, func(r result.Region) bool {
		if len(x.visible(spansOf(r))) == 0 {
			return false
		}
		drawn[r.View]++
		return drawn[r.View] > 1
	})
}

// weigh sets each proposal's weight to how far the log odds fall without it.
//
// An index is often sure several times over, so that no region is missed by itself. With one, the weight
// is the mean of that fall and of the rise when the region alone is put back, with all proposals blanked.
func (x *explainer) weigh(proposed []result.Region) error {
	var sets [][]span
	for _, r := range proposed {
		sets = append(sets, spansOf(r))
	}
	if x.judge.fused != nil {
		all := spansOf(proposed...)
		for _, r := range proposed {
			sets = append(sets, except(all, r))
		}
		sets = append(sets, all)
	}
	falls, err := x.without(sets...)
	if err != nil {
		return err
	}
	for i := range proposed {
		proposed[i].Weight = falls[i].odds
		if x.judge.fused != nil {
			rise := falls[len(falls)-1].odds - falls[len(proposed)+i].odds
			proposed[i].Weight = (falls[i].odds + rise) / 2
		}
	}
	return nil
}

// findRegions ranks the proposals of all views by one measure.
func (x *explainer) findRegions() error {
	proposed, err := x.propose()
	if err != nil {
		return err
	}
	if err := x.weigh(proposed); err != nil {
		return err
	}
	// Of two ranges that overlap, the one that does more for its size is the better account.
	density := func(r result.Region) float64 { return r.Weight / math.Sqrt(float64(r.Length)) }
	slices.SortStableFunc(proposed, func(a, b result.Region) int { return cmp.Compare(density(b), density(a)) })
	for _, r := range proposed {
		if r.Weight > 0 && !overlaps(r, x.Regions) && len(x.Regions) < maxRegions {
			x.Regions = append(x.Regions, r)
		}
	}
	slices.SortStableFunc(x.Regions, func(a, b result.Region) int { return cmp.Compare(b.Weight, a.Weight) })
	weights := make([]float64, len(x.Regions))
	for i, r := range x.Regions {
		weights[i] = r.Weight
	}
	normalise(weights)
	for i := range x.Regions {
		x.Regions[i].Weight = weights[i]
		x.describe(&x.Regions[i])
		if err := x.leadWithSharedStrings(&x.Regions[i]); err != nil {
			return err
		}
	}
	return nil
}

// tracePairs hands each cell's part in the evidence back to the places where its pairs occur, summed over bins of the file.
func (x *explainer) tracePairs() (scores []float64, bin int64, err error) {
	length := x.Layout.Length
	bin = max(minBin, (length+maxBins-1)/maxBins)
	eachChunk := func(f func(offset int64, chunk []byte)) error {
		buffer := make([]byte, 64<<10)
		for offset := int64(0); offset+1 < length; offset += int64(len(buffer) - 1) {
			chunk := buffer[:min(int64(len(buffer)), length-offset)]
			if _, err := io.ReadFull(io.NewSectionReader(x.data, offset, length), chunk); err != nil {
				return err
			}
			f(offset, chunk)
		}
		return nil
	}
	var worth [view.PairsSize]float64
	err = eachChunk(func(_ int64, chunk []byte) {
		for i := 1; i < len(chunk); i++ {
			worth[view.Cell(chunk[i-1], chunk[i])]++
		}
	})
	if err != nil {
		return nil, 0, err
	}
	for cell, count := range worth {
		worth[cell] = float64(x.pairSlopes[cell]) / (1 + count) // a pixel is the logarithm of 1 + count
	}
	scores = make([]float64, (length+bin-1)/bin)
	return scores, bin, eachChunk(func(offset int64, chunk []byte) {
		for i := 1; i < len(chunk); {
			at, sum := (offset+int64(i))/bin, 0.0
			for end := int(min(int64(len(chunk)), (at+1)*bin-offset)); i < end; i++ {
				sum += worth[view.Cell(chunk[i-1], chunk[i])]
			}
			scores[at] += sum
		}
	})
}

// peaks returns the stretches of scores that stand out most, as ranges of a file in which a score covers unit bytes.
//
// It scans for the stretch whose excess over the mean is the largest for the
// square root of its length, which is the most likely place of a raised level
// in noise. It then levels that stretch, and scans again.
func (x *explainer) peaks(source string, scores []float64, unit float64) (regions []result.Region) {
	const count, minExcess = 5, 0.25
	sums, first := make([]float64, len(scores)+1), 0.0
	for range count {
		for i, s := range scores {
			sums[i+1] = sums[i] + s
		}
		mean := sums[len(scores)] / float64(len(scores))
		best, from, to := 0.0, 0, 0
		for n := 1; n <= max(1, len(scores)/3); n += 1 + n/32 {
			for i := 0; i+n <= len(scores); i++ {
				if excess := (sums[i+n] - sums[i] - mean*float64(n)) / math.Sqrt(float64(n)); excess > best {
					best, from, to = excess, i, i+n
				}
			}
		}
		if first = max(first, best); best <= minExcess*first {
			break
		}
		for i := from; i < to; i++ {
			scores[i] = mean
		}
		offset := int64(float64(from) * unit)
		if end := min(int64(math.Ceil(float64(to)*unit)), x.Layout.Length); end > offset {
			regions = append(regions, result.Region{View: source, Offset: offset, Length: end - offset})
		}
	}
	return regions
}

// leadWithSharedStrings puts the distinctive words of a region before its other strings.
func (x *explainer) leadWithSharedStrings(r *result.Region) error {
	const maxLeading = 10
	shared, err := x.stringsIn(span{r.Offset, r.Offset + r.Length}, maxLeading)
	var leading []string
	for _, s := range shared {
		if s.Distinctiveness > 0 {
			leading = append(leading, s.Text)
		}
	}
	others := slices.DeleteFunc(r.Strings, func(text string) bool { return slices.Contains(leading, text) })
	r.Strings = slices.Insert(others, 0, leading...)
	return err
}

// describe says what lies in a region.
func (x *explainer) describe(r *result.Region) {
	const maxRead, maxListed, previewSize = 1 << 20, 20, 96
	content := make([]byte, min(r.Length, maxRead))
	_, _ = x.data.ReadAt(content, r.Offset) // it has been read several times over by now
	r.Section, r.Preview = x.facts.SectionAt(r.Offset+r.Length/2), hex.EncodeToString(content[:min(len(content), previewSize)])
	r.Strings, r.Imports = []string{}, []string{}
	for _, text := range facts.Strings(content, 6) {
		r.Strings = append(r.Strings, text[:min(len(text), maxText)])
	}
	// Short strings in code are mostly chance.
	slices.SortStableFunc(r.Strings, func(a, b string) int { return min(len(b), 16) - min(len(a), 16) })
	r.Strings = slices.Compact(r.Strings[:min(len(r.Strings), maxListed)])
	for _, library := range x.facts.Libraries {
		for _, function := range library.Functions {
			if function.Offset >= r.Offset && function.Offset < r.Offset+r.Length {
				r.Imports = append(r.Imports, library.Name+"!"+function.Name)
			}
		}
	}
}
