package workdir

import "loam/internal/backend/cloud"

// IsCloud reports whether init chose the cloud block or backend "remote", without opening anything.
func IsCloud() bool {
	saved, _ := readRecord() // Loading the backend reports a record that cannot be read.
	return saved != nil && (saved.Type == cloud.Type.Name || saved.Type == cloud.RemoteType.Name)
}
