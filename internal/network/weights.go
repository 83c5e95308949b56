package network

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	. "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/nlpodyssey/safetensors"

	"github.com/malkin-project/malkin/internal/engine"
)

// Tensor is a float32 array in row-major order.
type Tensor struct {
	Dims []int
	Data []float32
}

// NewTensor returns a tensor of zeros.
func NewTensor(dims ...int) Tensor {
	return Tensor{Dims: dims, Data: make([]float32, shapes.Make(dtypes.Float32, dims...).Size())}
}

// FromEngine copies a GoMLX tensor.
func FromEngine(t *tensors.Tensor) Tensor {
	return Tensor{Dims: slices.Clone(t.Shape().Dimensions), Data: tensors.MustCopyFlatData[float32](t)}
}

// ToEngine returns a copy as a GoMLX tensor.
func (t Tensor) ToEngine() *tensors.Tensor {
	return tensors.FromFlatDataAndDimensions(t.Data, t.Dims...)
}

// Bytes returns the memory of the values, which is little-endian on every platform that Malkin is built for.
func (t Tensor) Bytes() []byte { return dtypes.UnsafeByteSlice(t.Data) }

// Row returns the values under one index of the first axis.
func (t Tensor) Row(i int) []float32 {
	n := len(t.Data) / t.Dims[0]
	return t.Data[i*n : (i+1)*n : (i+1)*n]
}

// Rows stacks vectors of one length into a matrix.
func Rows(rows [][]float32) Tensor {
	return Tensor{Dims: []int{len(rows), len(rows[0])}, Data: slices.Concat(rows...)}
}

func zeros(dims ...int) *tensors.Tensor {
	return tensors.FromShape(shapes.Make(dtypes.Float32, dims...))
}

// Weights holds tensors by their dotted names.
type Weights map[string]Tensor

// Under returns the tensors whose names start with prefix and a dot, named without it.
func (w Weights) Under(prefix string) Weights {
	under := Weights{}
	for name, t := range w {
		if rest, ok := strings.CutPrefix(name, prefix+"."); ok {
			under[rest] = t
		}
	}
	return under
}

// Nest adds other's tensors under a prefix.
func (w Weights) Nest(prefix string, other Weights) {
	for name, t := range other {
		w[prefix+"."+name] = t
	}
}

// Parameters counts the values that training learns.
func (w Weights) Parameters() (n int) {
	for name, t := range w {
		if !strings.Contains(name, ".running_") {
			n += len(t.Data)
		}
	}
	return n
}

// Params lists the tensors that the spec's network needs, in the order of their use.
func (spec Spec) Params() (params []Param, err error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	e, err := engine.Open(engine.CPU)
	if err != nil {
		return nil, err
	}
	err = engine.Guard(func() {
		g := NewGraph(e.Backend, "params")
		defer g.Finalize()
		var inputs []*Node
		for i, t := range spec.NewBatch(1) {
			inputs = append(inputs, Parameter(g, fmt.Sprint("input", i), t.Shape()))
		}
		in, _ := spec.Input(inputs)
		spec.Forward(&Binding{Param: func(g *Graph, p Param) *Node {
			params = append(params, p)
			return Parameter(g, p.Name, shapes.Make(dtypes.Float32, p.Dims...))
		}}, in)
	})
	return params, err
}

// Initial returns random starting weights.
func (spec Spec) Initial(seed int64) (Weights, error) {
	params, err := spec.Params()
	w := Weights{}
	for _, p := range params {
		w[p.Name] = p.Initial(seed)
	}
	return w, err
}

// Verify lists every tensor of w that is missing, misshapen or foreign to the spec's network.
func (spec Spec) Verify(w Weights) error {
	params, err := spec.Params()
	if err != nil {
		return err
	}
	var problems []string
	extra := maps.Clone(w)
	for _, p := range params {
		delete(extra, p.Name)
		if t, ok := w[p.Name]; !ok {
			problems = append(problems, p.Name+" is missing")
		} else if !slices.Equal(t.Dims, p.Dims) {
			problems = append(problems, fmt.Sprintf("%s is %v, not %v", p.Name, t.Dims, p.Dims))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		problems = append(problems, name+" is not part of it")
	}
	if problems != nil {
		return fmt.Errorf("the weights do not fit the %s network: %s", spec.Arch, strings.Join(problems, "; "))
	}
	return nil
}

// Write encodes the weights as a safetensors file.
func (w Weights) Write(out io.Writer, metadata map[string]string) (err error) {
	views := make(map[string]safetensors.TensorView, len(w))
	for name, t := range w {
		shape := slices.Repeat([]uint64{1}, max(1, len(t.Dims))) // the library cannot write a scalar, except as a vector
		for i, d := range t.Dims {
			shape[i] = uint64(d)
		}
		if views[name], err = safetensors.NewTensorView(safetensors.F32, shape, t.Bytes()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return safetensors.SerializeToWriter(views, metadata, out)
}

// Marshal is [Weights.Write] to memory.
func (w Weights) Marshal(metadata map[string]string) ([]byte, error) {
	var file bytes.Buffer
	err := w.Write(&file, metadata)
	return file.Bytes(), err
}

// UnmarshalWeights reads a safetensors file of float32 tensors. PyTorch's integer buffers are passed over.
func UnmarshalWeights(file []byte) (w Weights, metadata map[string]string, err error) {
	// The library indexes the file by offsets from its header.
	panicked := engine.Guard(func() { w, metadata, err = unmarshalWeights(file) })
	if err = errors.Join(err, panicked); err != nil {
		return nil, nil, fmt.Errorf("not a usable safetensors file: %w", err)
	}
	return w, metadata, nil
}

func unmarshalWeights(file []byte) (Weights, map[string]string, error) {
	_, header, err := safetensors.ReadMetadata(file)
	if err != nil {
		return nil, nil, err
	}
	all, err := safetensors.Deserialize(file)
	if err != nil {
		return nil, nil, err
	}
	w := Weights{}
	for _, named := range all.Tensors() {
		v := named.TensorView
		if v.DType() == safetensors.I64 {
			continue
		} else if v.DType() != safetensors.F32 {
			return nil, nil, fmt.Errorf("%s is %v, not F32", named.Name, v.DType())
		}
		data := v.Data()
		t := Tensor{Data: make([]float32, len(data)/4)}
		for _, d := range v.Shape() {
			t.Dims = append(t.Dims, int(d))
		}
		copy(t.Bytes(), data)
		for _, value := range t.Data {
			if value-value != 0 {
				return nil, nil, fmt.Errorf("%s holds a value that is not finite", named.Name)
			}
		}
		w[named.Name] = t
	}
	return w, header.Metadata(), nil
}
