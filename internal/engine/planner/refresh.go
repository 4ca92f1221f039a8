package planner

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"

	"loam/internal/base/diag"
	"loam/internal/base/fastcty"
	"loam/internal/engine/core"
	"loam/internal/model/event"
	"loam/internal/model/schema"
	"loam/internal/provider"
)

// load upgrades and refreshes a stored object, once. Only that first call returns the diagnostics.
func (s *priorState) load(w *core.Walk, o *storedObject, c *core.Client) hcl.Diagnostics {
	switch {
	case o.failed:
		return core.Skipped()
	case o.loaded:
		return nil
	}
	diags := s.session.InReadSlot(func() hcl.Diagnostics { return s.refresh(w, o, c) })
	o.loaded = true
	o.failed = diags.HasErrors()
	return diags
}

func (s *priorState) refresh(w *core.Walk, o *storedObject, c *core.Client) hcl.Diagnostics {
	shape := s.session.Program.Schemas.Resource(c.Addr.Provider, o.at.Resource)
	if shape == nil {
		return s.locate(o, diag.Errorf(diag.Nowhere, "Unknown resource type in state",
			"The state holds %s, but the provider %s has no such type.", o.at, c.Addr.Provider.Short()))
	}
	upgraded, diags := core.Cached(w.Cache, c, "upgrade", o.at, func() (core.Object, hcl.Diagnostics) { return s.upgrade(o, c, shape) })
	diags = s.locate(o, diags)
	if diags.HasErrors() {
		return diags
	}
	o.current, o.client = upgraded, c
	var more hcl.Diagnostics
	if s.reads(o.at) {
		o.current, more = s.read(w, o)
		diags = append(diags, more...)
		if diags.HasErrors() {
			return diags
		}
	}
	s.noteDrift(o, upgraded)
	if !o.current.Exists() {
		o.lastSeen = upgraded.Value
		s.set(o.at, nil)
		return append(diags, s.locate(o, warnIfProviderMoved(o))...)
	}
	base := *o.record
	base.Provider = c.Addr
	if s.reads(o.at) {
		base.Baseline = nil
	}
	if base.Applied.By != "" && !schema.Equal(upgraded.Value, o.current.Value) {
		base.Applied.Refreshed = true
	}
	record, more := o.current.Encode(o.at, shape, base)
	if more.HasErrors() {
		return append(diags, more...)
	}
	if !bytes.Equal(record.Attributes, o.record.Attributes) || !record.Equal(o.record) { // Most are as stored, and need not be held twice.
		o.record = record
	}
	s.set(o.at, o.record)
	o.current.Value = s.pool.Share(o.at.Type, o.current.Value, len(o.record.Attributes))
	return diags
}

// locate ties diagnostics to an object, and to its block if it still has one.
func (s *priorState) locate(o *storedObject, diags hcl.Diagnostics) hcl.Diagnostics {
	if len(diags) == 0 {
		return nil
	}
	if r := s.session.Program.Resources[o.at.Config()]; r != nil {
		return core.Locate(diags, r.Body, o.at)
	}
	return core.Locate(diags, nil, o.at)
}

// upgrade has the provider bring a stored object to its current schema, or to its new type.
func (s *priorState) upgrade(o *storedObject, c *core.Client, shape *schema.Resource) (core.Object, hcl.Diagnostics) {
	record, ctx := o.record, s.session.CallContext(o.at.Instance)
	stored := provider.Stored{
		Type: o.previous.Type, Version: record.SchemaVersion, JSON: record.Attributes, Flat: record.Flat,
		Private: record.Private, Identity: record.Identity, IdentityVersion: record.IdentityVersion,
	}
	var upgraded provider.Object
	var diags hcl.Diagnostics
	switch {
	case o.previous.Type != o.at.Type, s.moved.Renamed[o.previous] && record.Provider.Provider != c.Addr.Provider:
		upgraded, diags = c.Move(ctx, stored, record.Provider.Provider, o.at.Type)
	case record.SchemaVersion > shape.Version:
		diags = diag.Errorf(diag.Nowhere, "Resource instance managed by newer provider version",
			"%s is stored in version %d of its schema, but this %s knows only up to %d. Install a newer provider.",
			o.at, record.SchemaVersion, c.Addr.Provider.Short(), shape.Version)
	default:
		upgraded, diags = c.Upgrade(ctx, stored)
	}
	if diags.HasErrors() {
		return core.Object{}, diags
	}
	if !fastcty.IsWhollyKnown(upgraded.Value) || upgraded.Value.IsNull() {
		return core.Object{}, core.ProviderFault(c, "Provider produced invalid object", o.at, errors.New("the upgraded object is null or holds unknown values"))
	}
	upgraded.Value = shape.Normalize(upgraded.Value)
	return core.NewObject(shape, upgraded, record.Sensitive), diags
}

// read asks what has become of an upgraded object, unless an earlier round has.
func (s *priorState) read(w *core.Walk, o *storedObject) (core.Object, hcl.Diagnostics) {
	meta, diags := w.ProviderMeta(s.session.Program.Resources[o.at.Config()])
	if diags.HasErrors() {
		return core.Object{}, diags
	}
	current, more := core.Cached(w.Cache, o.client, "read", o.at, func() (core.Object, hcl.Diagnostics) {
		shape := s.session.Program.Schemas.Resource(o.client.Addr.Provider, o.at.Resource)
		end := s.session.Track(event.Refresh, o.at, o.current)
		current, diags := s.session.Read(o.client, o.at, shape, o.current, meta)
		end(!diags.HasErrors(), current)
		return current, diags
	})
	return current, append(diags, s.locate(o, more)...)
}

// warnIfProviderMoved is for an object that a refresh did not find. If its provider
// now looks in another place, the object may live on in the old one.
func warnIfProviderMoved(o *storedObject) hcl.Diagnostics {
	stored, c := o.record, o.client
	var change string
	switch {
	case stored.Provider != c.Addr:
		change = fmt.Sprintf("It was stored under %s, and is now read through %s", stored.Provider, c.Addr)
	case stored.Location != "" && c.Location != "" && stored.Location != c.Location:
		change = fmt.Sprintf("A setting of %s, such as its region or account, has changed since the object was written", c.Addr)
	default:
		return nil
	}
	return diag.Warningf(diag.Nowhere, "Object not found after its provider configuration changed",
		"%s was not found. %s, so the object may still exist in the old place. Applying this plan forgets it there. "+
			"To destroy it instead, restore the old provider configuration and destroy it first.", o.at, change)
}
