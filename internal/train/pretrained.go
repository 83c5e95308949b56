package train

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// pretrain replaces a member's random weights with pretrained ones, where the paper or the user asks for them.
func (r *run) pretrain(ctx context.Context, member *model.Member) (err error) {
	if member.Spec.Arch != network.Hybrid {
		member.Weights, member.Pretrained, err = r.pretrained(ctx, member.Spec, member.Weights)
		return err
	}
	var sources []string
	for _, backbone := range network.Backbones {
		spec := member.Spec
		spec.Arch = backbone
		w, source, err := r.pretrained(ctx, spec, member.Weights.Under(backbone))
		if err != nil {
			return err
		}
		if member.Weights.Nest(backbone, w); source != "" {
			sources = append(sources, source)
		}
	}
	member.Pretrained = strings.Join(sources, ", ")
	return nil
}

func (r *run) pretrained(ctx context.Context, spec network.Spec, fresh network.Weights) (w network.Weights, source string, err error) {
	source = network.Archs[spec.Arch].Pretrained
	if source == "" || slices.Contains(r.Pretrained, "false") {
		return fresh, "", nil
	} else if spec.Narrow { // no one has published weights for these
		source = ""
	}
	for _, given := range r.Pretrained {
		arch, rest, _ := strings.Cut(given, "=")
		if _, named := network.Archs[arch]; arch == spec.Arch {
			source = rest
		} else if !named && given != "true" {
			source = given
		}
	}
	if source == "" {
		return fresh, "", nil
	}
	w, err = r.fetch(ctx, source)
	if err == nil {
		w, err = spec.Adapt(fresh, w)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot get pretrained weights for %s from %s: %w; give a file with --pretrained=%[1]s=FILE.safetensors, "+
			"or start from random weights with --pretrained=false", spec.Arch, source, err)
	}
	if isFile(source) {
		source = filepath.Base(source) // the card travels, and a path is private
	}
	return w, source, nil
}

func isFile(source string) bool {
	_, err := os.Stat(source)
	return err == nil || strings.HasSuffix(source, ".safetensors")
}
