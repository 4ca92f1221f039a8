package auth

// Owners is the team that every organization has, and that may do everything in it.
const Owners = "owners"

// Team is a group of users within one organization, to which rights are given.
type Team struct {
	ID           string `db:"id"`
	Organization string `db:"organization"`
	Name         string `db:"name"`
	Access
}

// Access is what a team may do throughout its organization.
type Access struct {
	ReadWorkspaces   bool `db:"read_workspaces" json:"read-workspaces"`
	ManageWorkspaces bool `db:"manage_workspaces" json:"manage-workspaces"`
	ManagePolicies   bool `db:"manage_policies" json:"manage-policies"`
	OverridePolicies bool `db:"override_policies" json:"manage-policy-overrides"`
}
