package network

import (
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
)

const (
	swinEpsilon  = 1e-5
	window       = 7
	windowTokens = window * window
)

// swin is Swin-Tiny.
func swin(s Scope, spec Spec, in Input) (out Output) {
	width, heads := pick(spec, 96, 8), pick(spec, 3, 1)
	x := s.In("patch_embed", "norm").layerNorm(s.In("patch_embed", "proj").patches(imageNet(in.Plot), width, 4), swinEpsilon)
	for i, depth := range pick(spec, []int{2, 2, 6, 2}, []int{1, 2, 2, 1}) {
		layer := s.In("layers", i)
		if i > 0 {
			x = mergePatches(layer.In("downsample"), x)
		}
		for j := range depth {
			shift := 0
			if j%2 == 1 && dim(x, 1) > window {
				shift = window / 2
			}
			x = swinBlock(layer.In("blocks", j), x, heads<<i, shift)
		}
		out.Stages = append(out.Stages, Stage{Node: x})
	}
	out.Features = ReduceMean(s.In("norm").layerNorm(x, swinEpsilon), 1, 2)
	out.Logits = s.In("head", "fc").linear(out.Features, spec.Classes)
	return out
}

func mergePatches(s Scope, x *Node) *Node {
	b, h, w, c := dims4(x)
	x = Reshape(TransposeAllAxes(Reshape(x, b, h/2, 2, w/2, 2, c), 0, 1, 3, 4, 2, 5), b, h/2, w/2, 4*c)
	return s.dense(s.In("norm").layerNorm(x, swinEpsilon), s.In("reduction").param("weight", normal(0.02), 2*c, 4*c), nil)
}

func swinBlock(s Scope, x *Node, heads, shift int) *Node {
	b, side, _, c := dims4(x)
	bias := relativeBias(s.In("attn"), heads)
	if shift > 0 {
		bias = Add(bias, shiftMask(s.g, side, shift))
	}
	order := windowOrder(b, side, shift)
	y := s.permute(s.In("norm1").layerNorm(x, swinEpsilon), order)
	y = s.In("attn").attention(Reshape(y, -1, windowTokens, c), heads, bias)
	x = Add(x, Reshape(s.permute(y, inverse(order)), b, side, side, c))
	return Add(x, s.In("mlp").mlp(s.In("norm2").layerNorm(x, swinEpsilon)))
}

// windowOrder lists the pixels of a batch window by window, once each image is rolled up and left by shift.
func windowOrder(batch, side, shift int) []int32 {
	n := side / window
	order := make([]int32, batch*side*side)
	for i := range order {
		sample, w, token := i/(side*side), i/windowTokens%(n*n), i%windowTokens
		row := (w/n*window + token/window + shift) % side
		column := (w%n*window + token%window + shift) % side
		order[i] = int32((sample*side+row)*side + column)
	}
	return order
}

func inverse(order []int32) []int32 {
	back := make([]int32, len(order))
	for to, from := range order {
		back[from] = int32(to)
	}
	return back
}

// permute returns the tokens of x in another order: [tokens, channels]. Its gradient puts them back.
func (s Scope) permute(x *Node, order []int32) *Node {
	g := s.gradients()
	tokens := g.at(Reshape(x, len(order), -1), func(v *Node) *Node { return gatherRows(v, inverse(order)) })
	return g.of(gatherRows(tokens, order))
}

// relativeBias looks up a score for the offset between each two tokens of a window: [1, heads, 49, 49].
func relativeBias(s Scope, heads int) *Node {
	const span = 2*window - 1
	index := make([]int32, 0, windowTokens*windowTokens)
	for p := range windowTokens {
		for q := range windowTokens {
			index = append(index, int32((p/window-q/window+window-1)*span+p%window-q%window+window-1))
		}
	}
	table := s.param("relative_position_bias_table", normal(0.02), span*span, heads)
	return Reshape(Transpose(gatherRows(table, index), 0, 1), 1, heads, windowTokens, windowTokens)
}

// shiftMask keeps apart the tokens that only the roll brought into one window: [windows, 1, 49, 49].
func shiftMask(g *Graph, side, shift int) *Node {
	n := side / window
	wrapped := func(w, token int) [2]bool {
		return [2]bool{w/n*window+token/window >= side-shift, w%n*window+token%window >= side-shift}
	}
	mask := make([]float32, n*n*windowTokens*windowTokens)
	for i := range mask {
		if w := i / (windowTokens * windowTokens); wrapped(w, i/windowTokens%windowTokens) != wrapped(w, i%windowTokens) {
			mask[i] = -100
		}
	}
	return ConstTensor(g, tensors.FromFlatDataAndDimensions(mask, n*n, 1, windowTokens, windowTokens))
}
