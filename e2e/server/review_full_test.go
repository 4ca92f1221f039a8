//go:build full

package server

import "testing"

func TestStockClientsWaitForApprovers(t *testing.T) {
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) { waitForApprovers(t, engine) })
	}
}

func TestStockClientsOnALaptopAreRefusedBeforeTheyChangeAnything(t *testing.T) {
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) { refuseALaptop(t, engine) })
	}
}
