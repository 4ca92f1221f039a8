package graph

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"
	"sync/atomic"
)

// Run visits each node once all that it needs has been visited,
// on at most workers goroutines. Of the nodes that are ready, the one with the
// longest chain waiting behind it goes first. The graph must have no cycle.
func (g *Graph) Run(workers int, visit func(node int)) {
	g.RunLanes([]int{workers}, func(int) int { return 0 }, visit)
}

// RunLanes is Run with the nodes divided into lanes, each of which has its own number of workers. So nodes that block hold up only their lane.
func (g *Graph) RunLanes(workers []int, laneOf func(node int) int, visit func(node int)) {
	r := &runner{waiters: g.Reverse(), missing: make([]int, g.Len()), visit: visit, laneOf: laneOf, lanes: make([]lane, len(workers))}
	chains := g.chains()
	for i := range r.lanes {
		l := &r.lanes[i]
		l.wake.L, l.ready.chain, l.unstarted = &r.mu, chains, workers[i]
	}
	r.mu.Lock()
	for node, needs := range g.needs {
		r.missing[node] = len(needs)
		if len(needs) == 0 {
			r.makeReady(node, nil)
		}
	}
	r.mu.Unlock()
	r.workers.Wait()
}

// chains gives, for each node, the length of the longest chain that waits for it.
func (g *Graph) chains() []int {
	order, _ := g.Sort()
	chain := make([]int, g.Len())
	for _, node := range slices.Backward(order) {
		for _, other := range g.needs[node] {
			chain[other] = max(chain[other], chain[node]+1)
		}
	}
	return chain
}

type runner struct {
	waiters *Graph
	visit   func(int)
	laneOf  func(int) int
	workers sync.WaitGroup

	mu      sync.Mutex
	lanes   []lane
	missing []int
	// open counts the nodes that are ready or being visited.
	open int
}

type lane struct {
	ready readyNodes
	wake  sync.Cond
	// idle counts the workers that wait and have not been woken, and unstarted those that may yet be started.
	idle, unstarted int
}

// makeReady queues a node. If it is for the lane of the calling worker, that will see to it.
func (r *runner) makeReady(node int, own *lane) {
	l := &r.lanes[r.laneOf(node)]
	heap.Push(&l.ready, node)
	r.open++
	if l != own && l.ready.Len() == 1 {
		r.addWorker(l)
	}
}

func (r *runner) addWorker(l *lane) {
	if l.idle > 0 {
		l.idle--
		l.wake.Signal()
	} else if l.unstarted > 0 {
		l.unstarted--
		r.workers.Go(func() { r.work(l) })
	}
}

func (r *runner) work(l *lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.open > 0 {
		if l.ready.Len() == 0 {
			l.idle++
			l.wake.Wait()
			continue
		}
		node := l.ready.nodes[0]
		heap.Pop(&l.ready)
		if l.ready.Len() > 0 {
			r.addWorker(l)
		}
		r.mu.Unlock()
		r.visit(node)
		r.mu.Lock()
		r.release(node, l)
	}
}

func (r *runner) release(node int, own *lane) {
	for _, waiter := range r.waiters.Needs(node) {
		r.missing[waiter]--
		if r.missing[waiter] == 0 {
			r.makeReady(waiter, own)
		}
	}
	if r.open--; r.open == 0 {
		for i := range r.lanes {
			r.lanes[i].wake.Broadcast()
		}
	}
}

// readyNodes is a heap: longest chain first, then lowest number.
type readyNodes struct{ nodes, chain []int }

func (h *readyNodes) Len() int      { return len(h.nodes) }
func (h *readyNodes) Swap(i, j int) { h.nodes[i], h.nodes[j] = h.nodes[j], h.nodes[i] }
func (h *readyNodes) Push(node any) { h.nodes = append(h.nodes, node.(int)) }

func (h *readyNodes) Pop() any {
	h.nodes = h.nodes[:len(h.nodes)-1]
	return nil
}

func (h *readyNodes) Less(i, j int) bool {
	a, b := h.nodes[i], h.nodes[j]
	return h.chain[a] > h.chain[b] || h.chain[a] == h.chain[b] && a < b
}

// Each calls do for every item, on at most workers goroutines, and reports
// whether every call succeeded. A failure does not hold back the other items.
func Each[T any](workers int, items []T, do func(T) (ok bool)) bool {
	var next atomic.Int64
	var failed atomic.Bool
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			if !do(items[i]) {
				failed.Store(true)
			}
		}
	}
	var group sync.WaitGroup
	for range min(workers, len(items)) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	return !failed.Load()
}

// CriticalPath lists, in order, the node that ended last, and before each node the one that it waited for longest.
func (g *Graph) CriticalPath(end func(node int) int64) (path []int) {
	candidates := make([]int, g.Len())
	for node := range candidates {
		candidates[node] = node
	}
	for len(candidates) > 0 {
		last := slices.MaxFunc(candidates, func(a, b int) int { return cmp.Compare(end(a), end(b)) })
		path, candidates = append(path, last), g.needs[last]
	}
	slices.Reverse(path)
	return path
}
