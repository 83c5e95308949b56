package model

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/view"
)

// exported describes one safetensors file of an export.
type exported struct {
	File string `json:"file"`
	network.Spec
	// Timm and TimmArguments are for timm.create_model.
	Timm          string         `json:"timm,omitempty"`
	TimmArguments map[string]int `json:"timm_arguments,omitempty"`
	// The input is (plot/255 - Mean) / Std, and then its wavelet bands where the spec names a wavelet.
	Mean   []float32 `json:"mean"`
	Std    []float32 `json:"std"`
	Weight float64   `json:"vote_weight"`
}

// Export writes each network of the full ensemble under timm's names, and beside them labels.json and preprocessing.json.
// The hybrid's backbones become networks of their own, with their auxiliary heads as classifiers. It returns the files' paths.
func (m *Model) Export(dir string) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	var networks []exported
	files := map[string][]byte{}
	add := func(name string, spec network.Spec, w network.Weights, vote float64) {
		e := describe(name+".safetensors", spec, vote)
		if networks, paths = append(networks, e), append(paths, e.File); err == nil {
			files[e.File], err = w.Marshal(map[string]string{"format": "pt"})
		}
	}
	for _, member := range m.Full.Members {
		name := strings.Map(func(r rune) rune { // a name from a model file must not become a path
			if table.Key(string(r)) == "" {
				return '-'
			}
			return r
		}, member.Name)
		add(name, member.Spec, member.Weights, member.Weight)
		if member.Spec.Arch == network.Hybrid {
			for _, backbone := range network.Backbones {
				spec := member.Spec
				spec.Arch = backbone
				add(strings.Replace(name, network.Hybrid, "", 1)+backbone, spec, member.Weights.Under(backbone), 0)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	paths = append(paths, "labels.json", "preprocessing.json")
	files["labels.json"], _ = json.MarshalIndent(m.ClassNames(), "", " ") // plain data, which always encodes
	files["preprocessing.json"], _ = json.MarshalIndent(map[string]any{
		"row_width": m.Width, "plot_side": view.PlotSide, "networks": networks,
		"adaptive_vote": m.Full.Adaptive, "temperature": m.Full.Calibration.Temperature,
	}, "", " ")
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
		if err := durable.WriteBytes(paths[i], files[name]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func describe(file string, spec network.Spec, vote float64) exported {
	e := exported{File: file, Spec: spec, Mean: []float32{0.5}, Std: []float32{0.5}, Weight: vote}
	arguments := map[string]int{"num_classes": spec.Classes}
	switch spec.Arch {
	case network.Raw:
		arguments["in_chans"] = 1
	case network.ViT:
		arguments["img_size"] = view.PlotSide / 2
		fallthrough
	case network.Wavelet:
		arguments["in_chans"] = 1 + 3*spec.Levels
	case network.ConvNeXt, network.Swin, network.Hybrid:
		e.Mean, e.Std = network.ImageNetMean, network.ImageNetStd
	}
	if name := network.Archs[spec.Arch].Timm; name != "" && !spec.Narrow {
		e.Timm, e.TimmArguments = name, arguments
	}
	return e
}
