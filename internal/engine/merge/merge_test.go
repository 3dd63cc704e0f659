package merge

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/status"
)

// plainLane is what the model knows of a lane.
type plainLane struct {
	*Lane
	source       int
	hold         status.Hold
	time, latest int64
	since        int64 // at its head
}

func TestMergeAgreesWithTheRulesAsWritten(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		small := func(label string) int64 { return int64(rapid.IntRange(0, 3).Draw(t, label)) }
		sources, listed := make([]Source, 3), make([]bool, 3)
		for i := range sources {
			sources[i] = Source{
				Priority: int(small("priority") / 2), Hold: time.Duration(small("hold") / 3 * 5), Timed: true,
				OutOfOrder: time.Duration(small("order")), Idle: 10, Future: 1000,
			}
		}
		var lanes []*plainLane
		now, watermark, added := int64(0), int64(Dawn), 0
		m := New(sources, Start, now, func(t int64) int64 { return t })
		pick := func(t *rapid.T, fits func(*plainLane) bool) *plainLane {
			some := slices.DeleteFunc(slices.Clone(lanes), func(l *plainLane) bool { return !fits(l) })
			if len(some) == 0 {
				t.Skip()
			}
			return some[rapid.IntRange(0, len(some)-1).Draw(t, "lane")]
		}
		empty := func(l *plainLane) bool { return l.hold != "" }
		wait := func(l *plainLane, why status.Hold) {
			if m.Wait(l.Lane, why, now); l.hold != why {
				l.hold, l.since = why, now
			}
		}
		offer := func(l *plainLane) {
			l.hold, l.time = "", now-small("age")*3
			m.Offer(l.Lane, l.time, now)
		}
		t.Repeat(map[string]func(*rapid.T){
			"list": func(*rapid.T) {
				for range 2 {
					i := int(small("source")) % 3
					listed[i] = true
					m.Listed(i)
				}
			},
			"add": func(t *rapid.T) {
				if len(lanes) == 4 {
					t.Skip()
				}
				l := &plainLane{source: int(small("source")) % 3, hold: status.Probing, latest: Dawn}
				added++
				l.Lane, lanes = m.Add(l.source, fmt.Sprint(added), Dawn), append(lanes, l)
			},
			"offer": func(t *rapid.T) { offer(pick(t, empty)) },
			"head":  func(t *rapid.T) { wait(pick(t, empty), status.AtHead) },
			"end": func(t *rapid.T) {
				l := pick(t, empty)
				m.Remove(l.Lane)
				lanes = slices.DeleteFunc(lanes, func(other *plainLane) bool { return other == l })
			},
			"tick": func(*rapid.T) { now += 2 * small("time") },
			"": func(t *rapid.T) {
				open := !slices.Contains(listed, false) && !slices.ContainsFunc(lanes, func(l *plainLane) bool { return l.hold != "" && l.hold != status.AtHead })
				due := func(l *plainLane) int64 { return l.time + int64(sources[l.source].Hold) }
				ready := slices.DeleteFunc(slices.Clone(lanes), func(l *plainLane) bool { return !open || l.hold != "" || due(l) > now })
				slices.SortFunc(ready, func(a, b *plainLane) int {
					return cmp.Or(sources[b.source].Priority-sources[a.source].Priority, cmp.Compare(due(a), due(b)), a.source-b.source, cmp.Compare(a.id, b.id))
				})
				least := int64(Never)
				for _, l := range lanes {
					reached := l.latest
					if l.hold == "" {
						reached = max(reached, l.time)
					}
					if l.hold != status.AtHead || now < l.since+10 {
						least = min(least, Plus(reached, -sources[l.source].OutOfOrder))
					}
				}
				next := m.Next(now)
				m.Advance(now)
				if open && least == Never && m.Watermark >= watermark && m.Watermark <= now {
					watermark = m.Watermark // it moves by itself
				} else if open {
					watermark = max(watermark, least)
				}
				if m.Watermark != watermark || len(ready) == 0 != (next == nil) || next != nil && next != ready[0].Lane {
					t.Fatalf("the watermark is %d, not %d; next is %v of %v", m.Watermark, watermark, next, ready)
				}
				if next == nil || small("take") == 0 {
					return
				}
				l := ready[0]
				if late, _ := m.Take(next, now); late != max(watermark, Plus(l.latest, -sources[l.source].OutOfOrder)) {
					t.Fatalf("the record is judged by %d", late)
				}
				if l.latest = max(l.latest, l.time); small("more") > 0 {
					offer(l)
				} else {
					wait(l, status.Behind)
				}
			},
		})
	})
}

func TestStreaksChangeNothing(t *testing.T) {
	streaked := 0
	seeded.Check(t, func(t *rapid.T) {
		const now = 100
		pick := func(from ...int) int { return rapid.SampledFrom(from).Draw(t, "setting") }
		sources := make([]Source, 2)
		for i := range sources {
			sources[i] = Source{
				Priority: pick(0, 0, 1), Hold: time.Duration(pick(0, 0, 92)), Timed: pick(1, 1, 0) == 1,
				OutOfOrder: time.Duration(pick(-1, 0, 3)), Idle: 10, Future: 5,
			}
		}
		times := rapid.SliceOfN(rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(0, 12), rapid.SampledFrom([]int64{Dawn, now + 5, now + 6})), 1, 12), 1, 4).Draw(t, "times")
		run := func(streaks bool) (log []string) {
			m, left := New(sources, Start, now, func(t int64) int64 { return t }), slices.Clone(times)
			for i := range left {
				l := m.Add(i%2, fmt.Sprint(i), Dawn)
				l.Owner = i
				m.Offer(l, left[i][0], now)
			}
			m.Listed(0)
			m.Listed(1)
			for l := m.Next(now); l != nil; l = m.Next(now) {
				i := l.Owner.(int)
				note := func(late int64) {
					log, left[i] = append(log, fmt.Sprint(i, left[i][0], late, l.Latest, m.Progress)), left[i][1:]
				}
				m.Advance(now)
				late, _ := m.Take(l, now)
				note(late)
				for streak := m.Streak(l, now); streaks && len(left[i]) > 0; streaked++ {
					late, ok := streak.Take(left[i][0])
					if !ok {
						break
					}
					note(late)
				}
				if len(left[i]) > 0 {
					m.Offer(l, left[i][0], now)
				} else {
					m.Remove(l)
				}
			}
			return log
		}
		if got, want := run(true), run(false); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
	if streaked == 0 {
		t.Error("no streak took a record")
	}
}
