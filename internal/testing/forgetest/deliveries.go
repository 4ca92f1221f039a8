package forgetest

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"slices"
	"sync"
	"testing"
)

// webhookClient trusts any certificate, since each test's server makes its own.
var webhookClient = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}} //nolint:gosec

// Delivery is one request from a forge to a webhook.
type Delivery struct {
	URL    string
	Header http.Header
	Body   []byte
}

// Send delivers it, again if need be, and returns the status of the answer, or zero if none came.
func (d Delivery) Send() int {
	request, err := http.NewRequest(http.MethodPost, d.URL, bytes.NewReader(d.Body)) //nolint:noctx // A forge does not know when the test ends.
	if err != nil {
		return 0
	}
	request.Header = d.Header.Clone()
	response, err := webhookClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// Deliveries stands between a forge and its webhooks. To drop, repeat or reorder deliveries, hold them and send them yourself.
// A stand-in has delivered by the time that a method of People returns. Gitea delivers a little later.
type Deliveries struct {
	t    testing.TB
	mu   sync.Mutex
	held bool
	all  []Delivery
}

// HoldDeliveries keeps later deliveries from being sent, or lets later ones through again. Those that were held stay unsent.
func (d *Deliveries) HoldDeliveries(hold bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held = hold
}

// AllDeliveries lists those so far, sent or not.
func (d *Deliveries) AllDeliveries() []Delivery {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.all)
}

// AwaitDelivery returns the first that is wanted, once there is one.
func (d *Deliveries) AwaitDelivery(wanted func(Delivery) bool) Delivery {
	d.t.Helper()
	await(d.t, "a delivery", func() bool { return slices.ContainsFunc(d.AllDeliveries(), wanted) })
	all := d.AllDeliveries()
	return all[slices.IndexFunc(all, wanted)]
}

func (d *Deliveries) deliver(delivery Delivery) {
	d.mu.Lock()
	d.all = append(d.all, delivery)
	held := d.held
	d.mu.Unlock()
	if !held {
		delivery.Send()
	}
}
