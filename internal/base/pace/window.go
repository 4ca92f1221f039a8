package pace

import "time"

// A window rises freely while reads take less than calm times their usual time, and falls once they take congested times as long.
const calm, congested = 1.3, 1.6

// window is a limit on the calls under way.
type window struct {
	running int
	limit   float64
	// ceiling is below the level at which the cloud last refused a call. It rises again only up to Base.
	ceiling int
	// gain is what each good read adds to the limit. At 1, that doubles it in each round trip.
	gain     float64
	slowdown average
	// slowedAt and refusedAt are the numbers of the last calls that started before the limit, and the ceiling, fell.
	// What those calls find has been acted on.
	slowedAt, refusedAt int
	refusals            int
}

func newWindow() window { return window{limit: Base, ceiling: Max, gain: 1, slowdown: noSlowdown} }

var noSlowdown = average{mean: 1, count: slowdownSamples}

// slowdownSamples is about how many reads decide on a fall.
const slowdownSamples = 12

func (w *window) size() int { return min(int(w.limit), w.ceiling) }

// sample is one good read.
type sample struct {
	// level is how many calls were under way when it started, itself included.
	number, level int
	// slowdown is its time as a multiple of the usual one.
	slowdown float64
}

// adjust takes a sample, when started calls have been made. In one round trip, the limit goes up by at most rise.
func (w *window) adjust(s sample, started, rise, highest int) {
	// One straggler is not congestion.
	const mostSlowdown = 4
	if s.number <= w.slowedAt {
		return
	}
	w.slowdown.add(min(s.slowdown, mostSlowdown), slowdownSamples)
	gain := min(w.gain, float64(rise)/w.limit)
	switch {
	case w.slowdown.mean > congested:
		w.limit = min(w.limit, float64(s.level)) / w.slowdown.mean
		w.slowedAt, w.slowdown, w.gain = started, noSlowdown, 0.25
	case w.limit >= float64(2*s.level): // Nothing shows that the cloud takes a limit that is not used.
	case w.slowdown.mean > calm:
		w.limit += gain / 4
	default:
		w.limit += gain
	}
	w.limit = max(Base, min(w.limit, float64(highest), float64(w.ceiling)))
}

// refuse lowers the ceiling below the level of a call that the cloud refused: a little at first, and further if that was not enough.
func (w *window) refuse(number, level, started int) {
	if number <= w.refusedAt {
		return
	}
	percent := [...]int{95, 90, 70, 50}
	w.ceiling = min(w.ceiling, max(Base, min(w.ceiling, level)*percent[min(w.refusals, len(percent)-1)]/100))
	w.refusedAt = started
	w.refusals++
}

// sink halves a ceiling that is at Base or below.
func (w *window) sink(started int) { w.ceiling, w.refusedAt = max(1, w.ceiling/2), started }

// lift is given the number of each call whose outcome counts, and slowly raises a ceiling that has sunk.
func (w *window) lift(number int) {
	const callsPerStep = 50
	if w.ceiling < Base && number >= w.refusedAt+callsPerStep {
		w.ceiling, w.refusedAt = w.ceiling+1, number
	}
}

// average is the mean of the first values, and then a moving one.
type average struct {
	mean  float64
	count int
}

func (a *average) add(value float64, span int) {
	a.count++
	a.mean += (value - a.mean) / float64(min(a.count, span))
}

// baseline is the usual time of one kind of read.
type baseline struct{ usual, recent average }

// slowdown takes the time of a read, and returns it as a multiple of the usual one. Unloaded says that it started at the base limit.
func (b *baseline) slowdown(took time.Duration, unloaded bool) float64 {
	const span = 32
	value := float64(max(took, time.Microsecond))
	b.recent.add(value, span)
	switch {
	case unloaded || b.usual.count < Base:
		b.usual.add(value, span)
	case b.recent.mean < 0.7*b.usual.mean: // The first reads were slow, as when they had to log in.
		b.usual.mean = b.recent.mean
	}
	return value / b.usual.mean
}
