package plan

import "strings"

// Twins is what a plan would destroy at one address and create unchanged at another. It is advice, and no part
// of what an apply does. Plan files and the server's redacted plans hold it as it is, so its addresses are text.
type Twins struct {
	Pairs []Twin `json:"pairs,omitempty"`
	// Ambiguous holds the equal objects that nothing tells apart.
	Ambiguous []EqualObjects `json:"ambiguous,omitempty"`
	// Moves lists the moved blocks that keep all the movable pairs.
	Moves []Move `json:"moves,omitempty"`
	// StateMoves lists, in the order in which to run them, the state mv commands that keep the other pairs.
	StateMoves []Move `json:"state_moves,omitempty"`
}

// Move is the two addresses of a moved block in the root module, or of a state mv command.
type Move struct {
	From string `json:"previous_address"`
	To   string `json:"address"`
}

// Command is the command that makes the move, quoted for a POSIX shell.
func (m Move) Command() string {
	quoted := func(address string) string { return "'" + strings.ReplaceAll(address, "'", `'\''`) + "'" }
	return "loam state mv " + quoted(m.From) + " " + quoted(m.To)
}

// Twin is an object that is destroyed, and its equal that is created.
type Twin struct {
	Move
	// ByAddress is set if other objects are equal too, so that only the likeness of the addresses made this pair.
	ByAddress bool `json:"by_address,omitempty"`
	// Movable is false if no moved block can express the move, as when a list shifts under count.
	Movable bool `json:"movable"`
}

// EqualObjects is objects of which any that is destroyed could become any that is created.
type EqualObjects struct {
	Destroyed []string `json:"destroyed"`
	Created   []string `json:"created"`
}

// Empty reports whether the plan has no twins.
func (t Twins) Empty() bool { return len(t.Pairs)+len(t.Ambiguous) == 0 }
