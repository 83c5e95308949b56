package network

import . "github.com/gomlx/gomlx/core/graph"

// vit is ViT-Tiny on the wavelet bands: 7×7 patches and a class token.
func vit(s Scope, spec Spec, in Input) (out Output) {
	const epsilon = 1e-6
	width, depth := pick(spec, 192, 24), pick(spec, 12, 4)
	x := s.In("patch_embed", "proj").patches(spec.bands(in.Plot), width, 16)
	b, side := dim(x, 0), dim(x, 1)
	token := BroadcastToDims(s.param("cls_token", normal(1e-6), 1, 1, width), b, 1, width)
	x = Concatenate([]*Node{token, Reshape(x, b, side*side, width)}, 1)
	x = Add(x, s.param("pos_embed", normal(0.02), 1, 1+side*side, width))

	grid := func(tokens *Node) *Node {
		return Reshape(SliceAxis(tokens, 1, AxisRangeToEnd(1)), b, side, side, width)
	}
	for i := range depth {
		block := s.In("blocks", i)
		normed := block.In("norm1").layerNorm(x, epsilon)
		// Only the class token of the last block's output is used, so a stage is taken where attention still reads the patches.
		if (i+1)%(depth/4) == 0 {
			out.Stages = append(out.Stages, Stage{Node: normed, grid: grid})
		}
		x = Add(x, block.In("attn").attention(normed, 3, nil))
		if i == depth-1 {
			x = Reshape(SliceAxis(x, 1, AxisElem(0)), b, width)
		}
		x = Add(x, block.In("mlp").mlp(block.In("norm2").layerNorm(x, epsilon)))
	}
	out.Features = s.In("norm").layerNorm(x, epsilon)
	out.Logits = s.In("head").linear(out.Features, spec.Classes)
	return out
}
