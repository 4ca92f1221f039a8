//go:build !linux

package awstest

import "testing"

func inLoopbackNetwork(t testing.TB) bool {
	t.Skip("this test needs the network namespaces of Linux")
	return false
}
