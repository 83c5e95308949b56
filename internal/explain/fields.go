package explain

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/malkin-project/malkin/internal/pe"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

const (
	maxFields = 10
	headChunk = 64
)

// findFields weighs each field of the head view by how far the log odds fall when its bytes are changed.
func (x *explainer) findFields() error {
	if !x.readsAllImages() {
		return nil
	}
	head, end := x.Images.Head, int64(view.HeadSize)
	if x.data != nil {
		end = min(end, x.data.Size())
	}
	var fields []pe.Field
	if f, err := pe.Parse(bytes.NewReader(head), view.HeadSize); err == nil {
		fields = f.Fields(end)
	}
	var at int64
	if fields != nil {
		at = fields[len(fields)-1].Offset + fields[len(fields)-1].Size
	}
	for ; at < end; at += headChunk {
		fields = append(fields, pe.Field{Name: fmt.Sprintf("bytes at %#x", at), Offset: at, Size: headChunk})
	}
	altered := []*view.Views{x.Images}
	for i := range fields {
		f, v := &fields[i], *x.Images
		f.Size, v.Head = min(f.Size, end-f.Offset), slices.Clone(head)
		for j := f.Offset; j < f.Offset+f.Size; j++ {
			// Zeros would not change a field that is zero. The marks that locate the PE header must stay.
			if locates := head[0] == 'M' && (j < 2 || j >= 0x3c && j < 0x40); !locates {
				v.Head[j] = byte(view.Mix(uint64(j)))
			}
		}
		altered = append(altered, &v)
	}
	odds, err := x.judge.odds(x.class, altered...)
	if err != nil {
		return err
	}
	weights := make([]float64, len(fields))
	for i := range weights {
		weights[i] = odds[0] - odds[i+1]
	}
	normalise(weights)
	for i, f := range fields {
		if weights[i] > 0 {
			value := hex.EncodeToString(head[f.Offset:][:min(f.Size, 16)])
			x.Fields = append(x.Fields, result.Field{Name: result.Escape(f.Name), Offset: f.Offset, Length: f.Size, Value: value, Weight: weights[i]})
		}
	}
	slices.SortStableFunc(x.Fields, func(a, b result.Field) int { return cmp.Compare(b.Weight, a.Weight) })
	x.Fields = x.Fields[:min(len(x.Fields), maxFields)]
	return nil
}
