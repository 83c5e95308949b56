package network

import (
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/activation"
)

// Backbones names the hybrid's two backbones, in the order of its gate. Each
// keeps its weights under its name, with its auxiliary head as its classifier.
var Backbones = []string{ConvNeXt, Swin}

// hybrid weighs the features of ConvNeXt and Swin by a learned gate, and classifies both together.
func hybrid(s Scope, spec Spec, in Input) (out Output) {
	var features []*Node
	for i, forward := range []func(Scope, Spec, Input) Output{convNeXt, swin} {
		backbone := forward(s.In(Backbones[i]), spec, in)
		features = append(features, backbone.Features)
		out.Aux = append(out.Aux, Aux{Backbones[i], backbone.Logits})
		for _, stage := range backbone.Stages {
			stage.Backbone = Backbones[i]
			out.Stages = append(out.Stages, stage)
		}
	}
	hidden := s.In("gate", 0).linear(Concatenate(features, 1), pick(spec, 256, 16), activation.TypeRelu)
	out.Gate = Softmax(s.In("gate", 2).linear(hidden, len(features)), 1)
	for i, weight := range Split(out.Gate, 1, len(features)) {
		features[i] = Mul(features[i], weight)
	}
	out.Features = s.In("fusion").linear(Concatenate(features, 1), pick(spec, 512, 32), activation.TypeRelu)
	out.Logits = s.In("fc").linear(s.dropout(out.Features, 0.4), spec.Classes)
	return out
}
