package cast

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/weir/weir/record"
)

var (
	// zones holds only names that exist, which bounds it.
	zones sync.Map
	// zoneName keeps out paths, since names come from data and are looked up as files.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{1,20}(/[A-Z][\w+-]{1,20}){0,2}$`)
)

// Zone returns the time zone with an IANA name.
func Zone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	if loc, ok := zones.Load(name); ok {
		return loc.(*time.Location), nil
	}
	if zoneName.MatchString(name) && name != "Local" {
		if loc, err := time.LoadLocation(strings.Clone(name)); err == nil {
			zones.Store(loc.String(), loc)
			return loc, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %s; use an IANA name, such as Europe/Berlin or UTC", Show(record.Text(name)))
}

// WallClock returns the UTC time that reads as the clocks in loc do at t.
func WallClock(t time.Time, loc *time.Location) time.Time {
	_, offset := t.In(loc).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// FromWallClock returns the instant at which the clocks in loc read as wall
// does in UTC. A time that happens twice is the later one. A time that the
// clocks skip is read with the offset from before the change.
func FromWallClock(wall time.Time, loc *time.Location) time.Time {
	withOffsetAt := func(t time.Time) time.Time { return wall.Add(t.Sub(WallClock(t, loc))) }
	if t := withOffsetAt(wall.Add(24 * time.Hour)); WallClock(t, loc).Equal(wall) {
		return t
	}
	return withOffsetAt(wall.Add(-24 * time.Hour))
}
