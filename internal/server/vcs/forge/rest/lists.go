package rest

import (
	"fmt"
	"slices"
	"strings"

	"loam/internal/server/vcs/forge"
)

// PageSize is what to ask for. A forge may give less.
const PageSize = 100

const maxPages = 1000

// All reads a list from its first page, number 1, until get says that there are no more.
func All[T any](get func(page int) (items []*T, more bool, err error)) ([]*T, error) {
	var all []*T
	for page := 1; page <= maxPages; page++ {
		items, more, err := get(page)
		if err != nil {
			return nil, Cause(err)
		} else if slices.Contains(items, nil) {
			return nil, ErrNonsense
		}
		if all = append(all, items...); !more {
			return all, nil
		}
	}
	return nil, &forge.Error{Reason: forge.ErrTooLarge, Detail: fmt.Sprintf("a list has more than %d pages", maxPages)}
}

// Each converts the items of a list.
func Each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Value is what a field of an answer holds, or the zero value if the forge has left it out.
func Value[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// MergedAs picks the request that a commit has merged.
func MergedAs(commit string, requests []forge.Request) (forge.Request, error) {
	for _, request := range requests {
		if request.MergeCommit == commit {
			return request, nil
		}
	}
	return forge.Request{}, &forge.Error{Reason: forge.ErrNotFound, Detail: "no request was merged as " + commit}
}

// Verdict is a review that approves a request's head, or that takes the place of one that did.
type Verdict struct {
	By       forge.User
	Approves bool
}

// Approvers lists those whose last verdict approves.
func Approvers(verdicts []Verdict) (users []forge.User) {
	for _, v := range verdicts {
		if users = slices.DeleteFunc(users, func(u forge.User) bool { return u.ID == v.By.ID }); v.Approves {
			users = append(users, v.By)
		}
	}
	return users
}

// Description cuts that of a status to what every forge takes: 140 characters, none of four bytes.
func Description(text string) string {
	const limit = 140
	runes := slices.DeleteFunc([]rune(text), func(r rune) bool { return r > 0xFFFF })
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}

// Split takes a repository's name apart, for a forge at which that has two parts.
func Split(repo string) (owner, name string) {
	owner, name, _ = strings.Cut(repo, "/")
	return owner, name
}
