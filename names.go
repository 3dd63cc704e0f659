package weir

import (
	"fmt"

	"github.com/weir/weir/internal/engine"
)

// scopedName keeps the names of sources apart from those of steps and sinks.
type scopedName struct {
	source bool
	name   string
}

// claim takes a name or, if it is empty, the first free one for kind.
func (p *Pipeline) claim(kind, name string) string {
	key := scopedName{kind == "source", name}
	if name == "" {
		key.name = kind
		for n := 2; p.names[key]; n++ {
			key.name = fmt.Sprintf("%s#%d", kind, n)
		}
	}
	if p.names[key] || key == (scopedName{name: engine.DecodeStep}) {
		p.refuse("the name %q is taken; give each step and sink its own", key.name)
	}
	p.names[key] = true
	return key.name
}

// nameStep claims the name that step was given, or else names it and the other unnamed ones anew.
func (p *Pipeline) nameStep(step *engine.Step, kind string) {
	if step.Name == "" {
		p.unnamed[kind] = append(p.unnamed[kind], step)
	} else {
		p.claim(kind, step.Name)
	}
	for kind, steps := range p.unnamed {
		for i, step := range steps {
			if step.Name = kind; len(steps) > 1 || p.names[scopedName{name: kind}] {
				step.Name = fmt.Sprintf("%s#%d/%d", kind, i+1, len(steps))
			}
		}
	}
}
