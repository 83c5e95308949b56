package fat

import (
	"bytes"
	"errors"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

const (
	firstCluster = 2
	pageSize     = 512
)

// chain returns up to size bytes of the clusters from this one on. With an error, it returns those before the damage.
func (w *walker) chain(cluster, size int64) (content volume.Extents, err error) {
	endMark := int64(1)<<min(w.entryBits, 28) - 8
	for content.Size() < size && cluster < endMark {
		if cluster < firstCluster || cluster >= firstCluster+w.clusters {
			return content, errors.New("its chain of clusters leaves the volume")
		}
		bit := uint64(1) << (cluster % 64)
		if w.used[cluster/64]&bit != 0 {
			return content, errors.New("its chain of clusters loops, or runs into another")
		}
		w.used[cluster/64] |= bit
		extents := len(content)
		content.Add(w.dataAt+(cluster-firstCluster)*w.clusterSize, min(w.clusterSize, size-content.Size()))
		if len(content) > extents {
			if err := w.visitor.Step(); err != nil {
				return nil, err
			}
		}
		cluster, err = w.next(cluster)
		if err != nil {
			return content, err
		}
	}
	return content, nil
}

// next returns a cluster's entry in the table.
func (w *walker) next(cluster int64) (int64, error) {
	at := cluster * w.entryBits / 8
	if at >= w.tableSize {
		return 0, errors.New("its chain of clusters leaves the table")
	}
	if pageAt := at - at%pageSize; w.page == nil || pageAt != w.pageAt {
		page := make([]byte, pageSize+3) // an entry of FAT12 may straddle two pages
		if err := volume.ReadFull(w.data, page, w.tableAt+pageAt); err != nil {
			return 0, err
		}
		w.page, w.pageAt = page, pageAt
	}
	entry := int64(le.Uint32(w.page[at-w.pageAt:]))
	return entry >> (cluster * w.entryBits % 8) & (1<<min(w.entryBits, 28) - 1), nil
}

// markChain marks the entries of a chain. The rest of the table should be zeros, so it is left unmarked.
func (w *walker) markChain(content volume.Extents) {
	for _, extent := range content {
		first := firstCluster + (extent.Start-w.dataAt)/w.clusterSize
		w.markEntries(first, first+(extent.Size+w.clusterSize-1)/w.clusterSize)
	}
}

// markEntries marks a range of entries in each copy of the table that agrees with the first.
func (w *walker) markEntries(first, end int64) {
	const chunkSize = 64 << 10
	stop := min((end*w.entryBits+7)/8, w.tableSize)
	for at := first * w.entryBits / 8; at < stop; at += chunkSize {
		var original []byte
		for table := range w.tables {
			start := w.tableAt + table*w.tableSize + at
			entries := make([]byte, min(stop-at, chunkSize))
			if volume.ReadFull(w.data, entries, start) != nil {
				return
			}
			if table == 0 {
				original = entries
			}
			if bytes.Equal(entries, original) {
				w.visitor.Structure(start, start+int64(len(entries)))
			}
		}
	}
}
