package awstest

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

const insideEnv = "LOAM_TEST_LOOPBACK_NETWORK"

// inLoopbackNetwork runs the calling test again in a new network namespace, and reports whether this is that run.
func inLoopbackNetwork(t testing.TB) bool {
	if os.Getenv(insideEnv) != "" {
		raiseLoopback(t)
		return true
	}
	pattern := "^" + t.Name() + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	args, output := []string{"-test.v", "-test.run=" + pattern}, t.Output()
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		args, output = []string{"-test.run=^$", "-test.bench=" + pattern, "-test.benchtime=" + flag.Lookup("test.benchtime").Value.String()}, os.Stdout
		defer t.SkipNow() // The other process has printed the figures.
	}
	again := exec.CommandContext(t.Context(), os.Args[0], args...)
	again.Env = append(os.Environ(), insideEnv+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	again.Stdout, again.Stderr = output, output
	if err := again.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

// raiseLoopback ends the test if the network has any other way out.
func raiseLoopback(t testing.TB) {
	if routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL); err != nil || len(routes) > 0 {
		t.Fatalf("this network is not private: routes %v, error %v", routes, err)
	}
	loopback, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(loopback)
	}
	if err != nil {
		t.Fatal(err)
	}
}
