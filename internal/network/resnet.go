package network

import . "github.com/gomlx/gomlx/core/graph"

func rawResNet(s Scope, spec Spec, in Input) Output { return resNet18(s, spec, centred(in.Plot)) }

func waveletResNet(s Scope, spec Spec, in Input) Output {
	return resNet18(s, spec, spec.bands(in.Plot))
}

func resNet18(s Scope, spec Spec, x *Node) (out Output) {
	x = relu(s.maxPool(s.In("conv1").convNorm(s.In("bn1"), x, 64, 7, 2))) // the usual order, with four times the ReLUs, gives the same
	for i, width := range pick(spec, []int{64, 128, 256, 512}, []int{8, 16, 24, 32}) {
		stride := min(i+1, 2)
		for j := range pick(spec, 2, 1) {
			x = basicBlock(s.In("layer"+string(rune('1'+i)), j), x, width, stride)
			stride = 1
		}
		out.Stages = append(out.Stages, Stage{Node: x})
	}
	out.Features = ReduceMean(x, 1, 2)
	out.Logits = s.In("fc").linear(out.Features, spec.Classes)
	return out
}

func basicBlock(s Scope, x *Node, width, stride int) *Node {
	y := relu(s.In("conv1").convNorm(s.In("bn1"), x, width, 3, stride))
	y = s.In("conv2").convNorm(s.In("bn2"), y, width, 3, 1)
	if stride != 1 || dim(x, 3) != width {
		x = s.In("downsample", 0).convNorm(s.In("downsample", 1), x, width, 1, stride)
	}
	return relu(Add(y, x))
}
