package cluster

import (
	"cmp"
	"container/heap"
	"context"
	"runtime"
	"slices"
	"sync"
)

const (
	// threshold is the similarity down to which groups join. It does not depend on the heap,
	// so two files fare alike by themselves and among thousands.
	threshold = 0.07
	// tolerance is the share of its similarity that a queued link must still have to be taken at once.
	// Each return to the queue lowers a link by the rest, which bounds how often it can return.
	tolerance = 0.9
)

// A link is a pair of centroids that may join.
type link struct {
	a, b       int
	similarity float64
}

// A linkQueue is a heap with the most similar pair on top.
type linkQueue []link

func (q linkQueue) Len() int      { return len(q) }
func (q linkQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *linkQueue) Push(l any)   { *q = append(*q, l.(link)) }

func (q linkQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[j].similarity, q[i].similarity), q[i].a-q[j].a, q[i].b-q[j].b) < 0
}

func (q *linkQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// A linker does average linkage on the links that a neighbourIndex proposes.
type linker struct {
	// centroids is nil where a file has joined another's group.
	centroids []*centroid
	parents   []int
	// changed marks the centroids whose neighbours have not been looked for since they grew.
	changed []bool
}

// linkAll groups distinct files.
func linkAll(ctx context.Context, profiles []*Profile) (*linker, error) {
	l := new(linker)
	for id, p := range profiles {
		l.centroids = append(l.centroids, newCentroid(p))
		l.parents = append(l.parents, id)
		l.changed = append(l.changed, true)
	}
	// A file's neighbours may all be near copies of it, so groups look for neighbours in their turn.
	for {
		queue, err := l.propose(ctx)
		if err != nil || len(queue) == 0 {
			return l, err
		}
		if err := l.join(ctx, queue); err != nil {
			return nil, err
		}
	}
}

// root returns the centroid of a file's group.
func (l *linker) root(id int) int {
	for l.parents[id] != id {
		l.parents[id] = l.parents[l.parents[id]]
		id = l.parents[id]
	}
	return id
}

// propose returns the links of the centroids that have changed, in no order.
func (l *linker) propose(ctx context.Context) (linkQueue, error) {
	index := newNeighbourIndex(l.centroids)
	queues := make([]linkQueue, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for worker := range queues {
		workers.Go(func() {
			votes := make([]float32, len(l.centroids))
			for id := worker; id < len(l.centroids) && ctx.Err() == nil; id += len(queues) {
				if l.centroids[id] != nil && l.changed[id] {
					queues[worker] = append(queues[worker], l.links(id, index.neighbours(id, votes))...)
				}
			}
		})
	}
	workers.Wait()
	clear(l.changed)
	return slices.Concat(queues...), ctx.Err()
}

// links returns a centroid's links to those of its neighbours that are similar enough.
func (l *linker) links(id int, neighbours []int) (links []link) {
	for _, other := range neighbours {
		similarity := l.centroids[id].similarity(l.centroids[other])
		if similarity >= threshold {
			links = append(links, link{id, other, similarity})
		}
	}
	return links
}

func (l *linker) join(ctx context.Context, queue linkQueue) error {
	heap.Init(&queue)
	for len(queue) > 0 && ctx.Err() == nil {
		next := heap.Pop(&queue).(link)
		a, b := l.root(next.a), l.root(next.b)
		if a == b {
			continue
		}
		similarity := l.centroids[a].similarity(l.centroids[b])
		switch {
		case similarity < threshold:
		case similarity < tolerance*next.similarity:
			heap.Push(&queue, link{a, b, similarity})
		default:
			l.centroids[a] = l.centroids[a].plus(l.centroids[b])
			l.centroids[b] = nil
			l.parents[b] = a
			l.changed[a] = true
		}
	}
	return ctx.Err()
}
