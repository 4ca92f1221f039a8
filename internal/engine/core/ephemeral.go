package core

import (
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"loam/internal/lang/eval"
	"loam/internal/model/event"
	"loam/internal/provider"
)

// OpenAll opens every instance of an ephemeral resource, and publishes it.
func (w *Walk) OpenAll(r *eval.Resource) hcl.Diagnostics {
	blocks, diags := w.Expand(r)
	defer w.Publish(r, blocks)
	if diags.HasErrors() {
		return diags
	}
	return append(diags, EachWithProvider(w, InstancesOf(blocks), (*Instance).Work, func(declared *Instance) hcl.Diagnostics {
		inst, diags := declared.Connect()
		if diags.HasErrors() {
			return diags
		}
		return append(diags, w.Session.InSlot(func() hcl.Diagnostics { return inst.Open(false) })...)
	})...)
}

// Open opens an ephemeral instance, which stays open until the session ends. If it has to wait, its value is unknown instead.
func (inst *Instance) Open(wait bool) hcl.Diagnostics {
	config, diags := inst.Configure()
	if diags.HasErrors() {
		return diags
	}
	if wait || !config.IsWhollyKnown() {
		return append(diags, inst.Finish(inst.Pending(config))...)
	}
	value, more := Cached(inst.Block.walk.Cache, inst.Client, "open", inst.At.Current(), func() (cty.Value, hcl.Diagnostics) {
		return inst.Block.walk.Session.openWithProvider(inst, config.Value)
	}, config)
	diags = append(diags, inst.Locate(more)...)
	if diags.HasErrors() {
		return diags
	}
	return append(diags, inst.Finish(NewObject(inst.Schema, provider.Object{Value: value}, config.Sensitive))...)
}

// OpenInstances lists the ephemeral instances that the session has opened so far, in order. No walk may be running.
func (s *Session) OpenInstances() (instances []*Instance) {
	for _, l := range s.ephemerals {
		instances = append(instances, l.inst)
	}
	return instances
}

// openEphemeral is an open ephemeral instance.
type openEphemeral struct {
	session *Session
	inst    *Instance
	// mu keeps a renewal and the release apart.
	mu       sync.Mutex
	granted  provider.Ephemeral
	timer    *time.Timer
	released bool
	// diags are those of the renewals. The release returns them.
	diags hcl.Diagnostics
}

func (s *Session) openWithProvider(inst *Instance, config cty.Value) (cty.Value, hcl.Diagnostics) {
	end := s.Track(event.Open, inst.At.Current(), Object{})
	value, granted, diags := inst.Client.Open(s.CallContext(inst.At), inst.Addr.Type, config)
	end(!diags.HasErrors(), Object{})
	if diags.HasErrors() {
		return value, diags
	}
	l := &openEphemeral{session: s, inst: inst, granted: granted}
	s.ephemeralsMu.Lock()
	s.ephemerals = append(s.ephemerals, l)
	s.ephemeralsMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scheduleRenewal()
	return value, diags
}

func (l *openEphemeral) scheduleRenewal() {
	if !l.granted.RenewAt.IsZero() {
		l.timer = time.AfterFunc(time.Until(l.granted.RenewAt), l.renew)
	}
}

func (l *openEphemeral) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return
	}
	end := l.session.Track(event.Renew, l.inst.At.Current(), Object{})
	renewed, diags := l.inst.Client.Renew(l.session.CallContext(l.inst.At), l.granted)
	l.diags = append(l.diags, l.inst.Locate(diags)...)
	end(!diags.HasErrors(), Object{})
	if !diags.HasErrors() {
		l.granted = renewed
		l.scheduleRenewal()
	}
}

func (l *openEphemeral) release() hcl.Diagnostics {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released = true
	if l.timer != nil {
		l.timer.Stop()
	}
	end := l.session.Track(event.Close, l.inst.At.Current(), Object{})
	diags := l.inst.Client.Release(l.session.CallContext(l.inst.At), l.granted)
	end(!diags.HasErrors(), Object{})
	return append(l.diags, l.inst.Locate(diags)...)
}
