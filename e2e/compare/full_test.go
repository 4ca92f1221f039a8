//go:build full

package compare

const effort = 20
