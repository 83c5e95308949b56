package model

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/provenance"
	"github.com/malkin-project/malkin/internal/view"
)

// Format is the version of the model file that this release writes, and the newest that it reads.
const Format = 2

// A model file is an uncompressed zip, whose checksums cover every entry.
const (
	manifestEntry = "model.json"
	weightsEntry  = "weights.safetensors"
	partsEntry    = "parts.bin" // for each sample, 8 bytes of digest and 1 of Parts
	indexEntry    = "index.bin" // from format 2, in a model with a fusion
	partSize      = 9
)

// manifest carries the hash of the other entries, so that its own identifies the whole model.
type manifest struct {
	*Model
	Content string `json:"content_sha256"`
}

// Write encodes the model. The same model always gives the same bytes.
func (m *Model) Write(w io.Writer) error {
	all := network.Weights{}
	for i, e := range m.Ensembles() {
		for j, member := range e.Members {
			all.Nest(memberPrefix(i, j), member.Weights)
		}
		all[prototypesName(i)] = e.Calibration.Prototypes
	}
	weights, err := all.Marshal(nil)
	if err != nil {
		return err
	}
	var parts []byte
	for _, digest := range slices.Sorted(maps.Keys(m.Parts)) {
		parts = append(binary.BigEndian.AppendUint64(parts, digest), byte(m.Parts[digest]))
	}
	var known []byte
	if m.Index != nil {
		known = m.Index.Encode()
	}
	m.Format = Format
	header, err := json.MarshalIndent(manifest{m, contentHash(weights, parts, known)}, "", " ")
	if err != nil {
		return err
	}
	m.digest = fmt.Sprintf("%x", sha256.Sum256(header))
	z := zip.NewWriter(w)
	contents := [][]byte{header, weights, parts, known}
	for i, name := range []string{manifestEntry, weightsEntry, partsEntry, indexEntry} {
		if name == indexEntry && m.Index == nil {
			continue
		}
		entry, err := z.CreateHeader(&zip.FileHeader{Name: name})
		if err != nil {
			return err
		}
		if _, err := entry.Write(contents[i]); err != nil {
			return err
		}
	}
	return z.Close()
}

func contentHash(entries ...[]byte) string {
	sum := sha256.New()
	for _, entry := range entries {
		sum.Write(entry)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func memberPrefix(ensemble, member int) string { return fmt.Sprint("e", ensemble, ".m", member) }
func prototypesName(ensemble int) string       { return fmt.Sprint("e", ensemble, ".prototypes") }

// Save writes the model to a path, whole or not at all.
func (m *Model) Save(path string) error { return durable.Write(path, m.Write) }

// Load reads a model file.
func Load(path string) (*Model, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	m, err := Read(f, info.Size())
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", path, err)
	}
	return m, nil
}

var errNotModel = errors.New("it is not a Malkin model file; malkin train makes one")

// Read decodes a model.
func Read(r io.ReaderAt, size int64) (*Model, error) {
	var magic [4]byte
	if _, err := r.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK\x03\x04" {
		return nil, errNotModel
	}
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, errors.New("it is truncated or corrupt: its table of contents is missing")
	} else if !slices.ContainsFunc(z.File, func(f *zip.File) bool { return f.Name == manifestEntry }) {
		return nil, errNotModel
	}
	header, err := readEntry(z, manifestEntry, size)
	var version struct{ Format int }
	if err == nil {
		err = json.Unmarshal(header, &version)
	}
	if err == nil && version.Format > Format {
		return nil, fmt.Errorf("it has format %d, newer than the %d that this release reads; upgrade Malkin", version.Format, Format)
	}
	m := &Model{digest: fmt.Sprintf("%x", sha256.Sum256(header)), Parts: map[uint64]provenance.Parts{}}
	if err == nil {
		err = m.decode(z, header, size)
	}
	if err != nil {
		return nil, fmt.Errorf("it is corrupt: %w", err)
	}
	return m, nil
}

func readEntry(z *zip.Reader, name string, limit int64) ([]byte, error) {
	f, err := z.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() < 0 || info.Size() > max(4*limit, 1<<20) { // the margin is for a model that was unzipped and zipped again
		return nil, fmt.Errorf("%s is larger than the file", name)
	}
	data := make([]byte, info.Size())
	if _, err = io.ReadFull(f, data); err == nil {
		_, err = io.Copy(io.Discard, f) // the checksum is compared at the end
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func (m *Model) decode(z *zip.Reader, header []byte, size int64) error {
	stated := manifest{Model: m}
	if err := json.Unmarshal(header, &stated); err != nil {
		return err
	}
	if m.Format < 1 || slices.Contains(m.Ensembles(), nil) {
		return errors.New("it has no format or no networks")
	}
	if strings.Contains(m.Name+strings.Join(m.ClassNames(), ""), "\x00") {
		return errors.New("its name, or that of a class, holds a NUL")
	}
	if m.Format == 1 { // which said so only in prose
		m.Card.Leaky = strings.Contains(m.Card.Split, "LEAKY")
	}
	parts, err := readEntry(z, partsEntry, size)
	if err != nil {
		return err
	}
	data, err := readEntry(z, weightsEntry, size)
	if err != nil {
		return err
	}
	var known []byte
	if m.Fusion != nil {
		if known, err = readEntry(z, indexEntry, size); err != nil {
			return err
		}
	}
	if contentHash(data, parts, known) != stated.Content {
		return errors.New("its weights are not those that its manifest names")
	}
	if f := m.Fusion; f != nil {
		if f.Temperature < minTemperature || f.MinEvidence <= 0 || f.MinEvidence > 1 || f.MinSupported <= 0 || f.NetworkWeight < 0 || f.NetworkWeight > 100 {
			return errors.New("its fusion is out of range")
		}
		if m.Index, err = index.Decode(known, len(m.Classes)); err != nil {
			return err
		}
	}
	for record := range slices.Chunk(parts[:len(parts)-len(parts)%partSize], partSize) {
		m.Parts[binary.BigEndian.Uint64(record)] = provenance.Parts(record[8])
	}
	all, _, err := network.UnmarshalWeights(data)
	if err != nil {
		return err
	}
	for i, e := range m.Ensembles() {
		total := 0.0
		for j, member := range e.Members {
			if member == nil || member.Spec.Classes != len(m.Classes) || member.Weight < 0 {
				return errors.New("a network does not match the classes")
			} else if err := member.Spec.Check(); err != nil {
				return err
			}
			member.Weights, total = all.Under(memberPrefix(i, j)), total+member.Weight
		}
		e.Calibration.Prototypes = all[prototypesName(i)]
		if total <= 0 {
			return errors.New("no network has a vote")
		} else if err := e.checkCalibration(len(m.Classes)); err != nil {
			return err
		}
	}
	return nil
}

func (e *Ensemble) checkCalibration(classes int) error {
	c, width := &e.Calibration, view.SketchSize
	for _, member := range e.Members {
		classifier := member.Weights[network.Archs[member.Spec.Arch].Classifier+".weight"]
		if len(classifier.Dims) != 2 {
			return fmt.Errorf("the %s network has no classifier", member.Name)
		}
		width += classifier.Dims[1]
	}
	rows := 0
	for _, class := range c.Classes {
		if rows += class.Prototypes; class.Prototypes < 0 || class.Prototypes > maxPrototypes || class.Limits[0] <= 0 || class.Limits[1] <= 0 {
			rows = -1
			break
		}
	}
	if len(c.Classes) != classes || c.Temperature < minTemperature || !slices.Equal(c.Prototypes.Dims, []int{rows, width}) {
		return errors.New("its calibration does not match its networks")
	}
	return nil
}
