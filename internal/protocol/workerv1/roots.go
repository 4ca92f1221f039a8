package workerv1

// Root is one that "loam all list" finds in a repository.
type Root struct {
	Name string `json:"name"`
	// Dir is a path from the top of the repository, with forward slashes. It is "." for the top.
	Dir string `json:"dir"`
	// Backend is the type of its backend block, "cloud" for a cloud block, or empty.
	Backend string `json:"backend"`
	// Remote is the workspace that a cloud block or the remote backend names. It is zero if they name no single one.
	Remote RemoteWorkspace `json:"remote"`
	// HasStateFile is set if a local state is among its files.
	HasStateFile bool `json:"has_state_file"`
	// HasArguments is set if its root block gives it variables, which a run does not get.
	HasArguments bool `json:"has_arguments"`
	// Incomplete is set if its configuration has errors.
	Incomplete bool `json:"incomplete"`
}

// RemoteWorkspace is one on a server that has the TFE API.
type RemoteWorkspace struct {
	Hostname     string `json:"hostname"`
	Organization string `json:"organization"`
	Name         string `json:"name"`
}

// RootsQuestion asks which roots a repository has. Its files are the working folder.
type RootsQuestion struct {
	// Organization stands in for that of a cloud block which names none.
	Organization string `json:"organization"`
}

// Roots answers a RootsQuestion.
type Roots struct {
	Roots []Root `json:"roots"`
	// Failure is what keeps "loam all list" from listing them.
	Failure string `json:"failure"`
}
