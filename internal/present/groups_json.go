package present

import (
	"bufio"
	"encoding/hex"
	"io"
	"math"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/internal/safetext"
	"github.com/malkin-project/malkin/result"
)

// A groupsRecord is the JSON of malkin cluster.
type groupsRecord struct {
	Clusters []clusterRecord     `json:"clusters"`
	Files    []clusterFileRecord `json:"files"`
}

type clusterRecord struct {
	Cluster int      `json:"cluster"`
	Size    int      `json:"size"`
	Typical string   `json:"typical"`
	Strings []string `json:"strings"`
}

type clusterFileRecord struct {
	Path       string        `json:"path"`
	PathHex    string        `json:"path_hex,omitempty"`
	Cluster    int           `json:"cluster,omitempty"`
	Similarity *float64      `json:"similarity,omitempty"`
	SHA256     string        `json:"sha256,omitempty"`
	Size       int64         `json:"size"`
	Verdict    string        `json:"verdict,omitempty"`
	Status     result.Status `json:"status"`
	Error      string        `json:"error,omitempty"`
}

func newGroupsRecord(r *cluster.Report) *groupsRecord {
	record := &groupsRecord{Clusters: []clusterRecord{}, Files: []clusterFileRecord{}}
	for _, g := range r.Groups {
		record.Clusters = append(record.Clusters, clusterRecord{
			Cluster: g.ID,
			Size:    len(g.Members),
			Typical: result.Escape(g.Members[0].Path),
			Strings: append([]string{}, g.Strings...),
		})
		record.addFiles(g.Members, g.ID)
	}
	for _, list := range ungroupedLists(r) {
		record.addFiles(list.Files, 0)
	}
	return record
}

func (r *groupsRecord) addFiles(files []*cluster.File, group int) {
	for _, f := range files {
		record := clusterFileRecord{
			Path:    result.Escape(f.Path),
			Cluster: group,
			SHA256:  f.SHA256,
			Size:    f.Size,
			Verdict: f.Verdict,
			Status:  f.Status,
		}
		if record.Path != f.Path {
			record.PathHex = hex.EncodeToString([]byte(f.Path))
		}
		if group != 0 {
			record.Similarity = new(math.Round(1000*f.Similarity) / 1000)
		}
		if f.Err != nil {
			record.Error = result.Escape(f.Err.Error())
		}
		r.Files = append(r.Files, record)
	}
}

// writeLines writes one line for each file.
func (r *groupsRecord) writeLines(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, file := range r.Files {
		line, err := safetext.JSON(file, "")
		if err != nil {
			return err
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
