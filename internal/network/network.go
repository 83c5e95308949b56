// Package network defines each architecture once, as a GoMLX graph that serves
// training, inference, Grad-CAM and attacks. Weights have timm's names and shapes.
package network

import (
	"fmt"
	"maps"
	"slices"

	. "github.com/gomlx/gomlx/core/graph"
)

// Spec says which network to build. It is stored in the model file.
type Spec struct {
	Arch    string `json:"arch"`
	Classes int    `json:"classes"`
	// AllViews adds the head and pairs views to the plot. Only triview reads them.
	AllViews bool `json:"all_views,omitempty"`
	// Wavelet and Levels choose the sub-bands, for the architectures that take them.
	Wavelet string `json:"wavelet,omitempty"`
	Levels  int    `json:"levels,omitempty"`
	// Narrow builds the same design with few channels and blocks, to try a recipe in seconds.
	Narrow bool `json:"narrow,omitempty"`
}

// Input is a batch of samples. Head and Pairs are nil without Spec.AllViews.
type Input struct {
	Plot  *Node // [batch, 224, 224, 1] in 0..1
	Head  *Node // [batch, HeadFeatures]
	Pairs *Node // [batch, 4096] in 0..1
}

// Output is what a network makes of a batch.
type Output struct {
	Logits   *Node // [batch, classes]
	Features *Node // [batch, width], the classifier's input
	Gate     *Node // [batch, 2], in the hybrid only
	Aux      []Aux
	Stages   []Stage
}

// Aux is the prediction of an auxiliary head.
type Aux struct {
	Name   string
	Logits *Node
}

// Stage is an activation that Grad-CAM can attach to.
type Stage struct {
	Backbone string // empty in a network with one
	Node     *Node
	grid     func(*Node) *Node // nil where Node is an image already
}

// Grid lays the stage's node, or its gradient, out as an image.
func (s Stage) Grid(x *Node) *Node {
	if s.grid == nil {
		return x
	}
	return s.grid(x)
}

// Arch describes an architecture.
type Arch struct {
	forward func(Scope, Spec, Input) Output
	// Classifier names the linear layer from Features to Logits.
	Classifier string
	// Timm is the timm model that loads these weights, if there is one.
	Timm string
	// Pretrained is the hub repository of the starting weights, where the paper uses any.
	Pretrained string
	// Bands is set where the network reads the plot's wavelet sub-bands.
	Bands bool
	// Batch is the batch size at which inference on a CPU is fastest.
	Batch int
	// CoreBatch is the same for a caller with one core.
	CoreBatch int
}

// Names of the architectures.
const (
	Triview  = "triview"
	Raw      = "raw"
	Wavelet  = "wavelet"
	ViT      = "vit"
	ConvNeXt = "convnext"
	Swin     = "swin"
	Hybrid   = "convnext-swin"
)

// Archs holds every architecture by name.
var Archs = map[string]Arch{
	Triview:  {forward: triview, Classifier: "fc", Bands: true, Batch: 16, CoreBatch: 8},
	Raw:      {forward: rawResNet, Classifier: "fc", Timm: "resnet18", Batch: 8, CoreBatch: 4},
	Wavelet:  {forward: waveletResNet, Classifier: "fc", Timm: "resnet18", Bands: true, Batch: 16, CoreBatch: 4},
	ViT:      {forward: vit, Classifier: "head", Timm: "vit_tiny_patch16_224", Pretrained: "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k", Bands: true, Batch: 16, CoreBatch: 4},
	ConvNeXt: {forward: convNeXt, Classifier: "head.fc", Timm: "convnext_tiny", Pretrained: "timm/convnext_tiny.fb_in1k", Batch: 4, CoreBatch: 2},
	Swin:     {forward: swin, Classifier: "head.fc", Timm: "swin_tiny_patch4_window7_224", Pretrained: "timm/swin_tiny_patch4_window7_224.ms_in1k", Batch: 4, CoreBatch: 2},
	Hybrid:   {forward: hybrid, Classifier: "fc", Batch: 4, CoreBatch: 2},
}

// Check reports why the spec cannot be built.
func (spec Spec) Check() error {
	arch, ok := Archs[spec.Arch]
	switch {
	case !ok:
		return fmt.Errorf("unknown architecture %q: there are %v", spec.Arch, slices.Sorted(maps.Keys(Archs)))
	case spec.Classes < 2:
		return fmt.Errorf("a network needs at least two classes, not %d", spec.Classes)
	case arch.Bands && lowPass[spec.Wavelet] == nil:
		return fmt.Errorf("unknown wavelet %q: there are %v", spec.Wavelet, slices.Sorted(maps.Keys(lowPass)))
	case arch.Bands && (spec.Levels < 1 || spec.Levels > maxLevels):
		return fmt.Errorf("wavelet levels must be from 1 to %d, not %d", maxLevels, spec.Levels)
	}
	return nil
}

// Forward builds the network into the graph of its input.
func (spec Spec) Forward(b *Binding, in Input) Output {
	return Archs[spec.Arch].forward(Scope{Binding: b, g: in.Plot.Graph()}, spec, in)
}

// Classify builds only the network's last layer, on features worked out earlier.
func (spec Spec) Classify(b *Binding, features *Node) *Node {
	return Scope{Binding: b, g: features.Graph()}.In(Archs[spec.Arch].Classifier).linear(features, spec.Classes)
}

// pick returns the paper's size or the narrow one.
func pick[T any](spec Spec, full, narrow T) T {
	if spec.Narrow {
		return narrow
	}
	return full
}
