package forge

import "context"

// Head is Client.Branch, in which an empty branch stands for the repository's default one.
func Head(ctx context.Context, client Client, repo, branch string) (Commit, error) {
	if branch == "" {
		described, err := client.Repository(ctx, repo)
		if err != nil {
			return Commit{}, err
		}
		branch = described.DefaultBranch
	}
	return client.Branch(ctx, repo, branch)
}
