package network

import . "github.com/gomlx/gomlx/core/graph"

func rawResNet(s Scope, spec Spec, in Input) Output { return resNet18(s, spec, centred(in.Plot)) }

func waveletResNet(s Scope, spec Spec, in Input) Output {
	return resNet18(s, spec, s.bands(spec, in.Plot))
}

func resNet18(s Scope, spec Spec, x *Node) (out Output) {
	x = relu(s.In("bn1").batchNorm(s.In("conv1").conv(x, 64, 7, 2)))
	x = MaxPool(x).FullShape().WindowPerAxis(1, 1, 3, 3).StridePerAxis(1, 1, 2, 2).
		PaddingPerDim([][2]int{{0, 0}, {0, 0}, {1, 1}, {1, 1}}).Done()
	for i, width := range pick(spec, []int{64, 128, 256, 512}, []int{8, 16, 24, 32}) {
		stride := min(i+1, 2)
		for j := range pick(spec, 2, 1) {
			x = basicBlock(s.In("layer"+string(rune('1'+i)), j), x, width, stride)
			stride = 1
		}
		out.Stages = append(out.Stages, Stage{Node: x, Grid: channelsFirst})
	}
	out.Features = ReduceMean(x, 2, 3)
	out.Logits = s.In("fc").linear(out.Features, spec.Classes)
	return out
}

func basicBlock(s Scope, x *Node, width, stride int) *Node {
	y := relu(s.In("bn1").batchNorm(s.In("conv1").conv(x, width, 3, stride)))
	y = s.In("bn2").batchNorm(s.In("conv2").conv(y, width, 3, 1))
	if stride != 1 || dim(x, 1) != width {
		x = s.In("downsample", 1).batchNorm(s.In("downsample", 0).conv(x, width, 1, stride))
	}
	return relu(Add(y, x))
}
