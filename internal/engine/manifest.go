package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/checkpoint"
)

// This file matches the saved sources and sinks with those that the pipeline has now.

// manifest is what the state knows of the pipeline that saved it.
type manifest struct {
	Revision string `json:"revision"`
	// Sources and Sinks hold descriptions by name.
	Sources map[string]string `json:"sources"`
	Sinks   map[string]string `json:"sinks"`
}

var manifestKey = checkpoint.Key{Kind: checkpoint.Pipeline, Name: "manifest"}

// adopt returns the restored state as this pipeline sees it.
func (r *Run) adopt(restored map[checkpoint.Key][]byte) (map[checkpoint.Key][]byte, error) {
	now := manifest{r.config.Revision, map[string]string{}, map[string]string{}}
	for _, s := range r.graph.sources {
		now.Sources[s.name] = s.info.Description
	}
	for _, o := range r.outlets {
		now.Sinks[o.name] = o.info.Description
	}
	var last manifest
	if text := restored[manifestKey]; text != nil {
		if err := json.Unmarshal(text, &last); err != nil {
			return nil, fmt.Errorf("the saved state is damaged: %w", err)
		}
	}
	saved := maps.Clone(restored)
	_, gone, added := rename(saved, checkpoint.Lane, last.Sources, now.Sources)
	renamed, _, _ := rename(saved, checkpoint.Sink, last.Sinks, now.Sinks)
	switch err := r.checkHolders(restored, renamed, last.Sinks); {
	case r.config.Fresh || last.Sources == nil:
	case err != nil:
		return nil, err
	case gone != "" && added != "":
		return nil, fmt.Errorf("the source %q is gone and %q is new, so it would start from its beginning; "+
			"call it %[1]q to keep that one's progress, or start over with --fresh", gone, added)
	case r.config.Replay != nil:
		now.Revision = last.Revision // the next ordinary run is still to be told
	case unrelated(last.Sources, now.Sources) && unrelated(last.Sinks, now.Sinks):
		r.config.Log.Warn("the last run with this state had other inputs and outputs; if that was another pipeline, give each its own name")
	case last.Revision != now.Revision:
		r.config.Log.Warn("the steps have changed since the last run, and only new input goes through them; use --fresh to start over")
	}
	var err error
	saved[manifestKey], err = json.Marshal(now)
	return saved, err
}

func unrelated(last, now map[string]string) bool {
	descriptions := slices.Collect(maps.Values(last))
	return !slices.ContainsFunc(slices.Collect(maps.Values(now)), func(d string) bool { return slices.Contains(descriptions, d) })
}

// rename lets a source or sink keep its state when only its name has changed. It
// returns the new names by the old, and of those that found no match, one that is
// gone and one that is new.
func rename(saved map[checkpoint.Key][]byte, kind checkpoint.Kind, last, now map[string]string) (names map[string]string, gone, added string) {
	names = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		_, known := last[name]
		for _, old := range slices.Sorted(maps.Keys(last)) {
			if last[name] != now[name] && last[old] == now[name] && now[old] != last[old] && names[old] == "" {
				names[old], known = name, true
				break
			}
		}
		if !known {
			added = name
		}
	}
	moved := map[checkpoint.Key][]byte{}
	for key, value := range saved {
		_, had := last[key.Node]
		_, has := now[key.Node]
		switch name, renamed := names[key.Node]; {
		case key.Kind != kind:
		case !renamed && had && !has:
			gone = key.Node
		case renamed:
			delete(saved, key)
			key.Node = name
			moved[key] = value
		}
	}
	maps.Copy(saved, moved)
	return names, gone, added
}
