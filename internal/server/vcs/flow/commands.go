package flow

import (
	"context"
	"errors"
	"strings"
	"time"

	"loam/internal/server/base/fault"
	"loam/internal/server/base/store"
	"loam/internal/server/identity/auth"
	"loam/internal/server/vcs/comment"
	"loam/internal/server/vcs/forge"
)

// command is a comment that is all one line, such as "loam apply".
type command struct {
	forge.Comment
	verb string
	args []string
}

// arguments is how many each command takes.
var arguments = map[string]int{"plan": 0, "apply": 0, "allow": 1, "link": 1}

func parseCommand(c forge.Comment) (command, bool) {
	line := strings.TrimSpace(c.Body)
	words := strings.Fields(line)
	if len(words) < 2 || !strings.EqualFold(words[0], "loam") || strings.ContainsAny(line, "\r\n") {
		return command{}, false
	}
	_, known := arguments[words[1]]
	return command{c, words[1], words[2:]}, known
}

// wasEdited matters since those who may write to a repository can edit anyone's comment. The two times of a new one may be in different seconds.
func (c command) wasEdited() bool { return c.UpdatedAt.Sub(c.CreatedAt) > time.Second }

// refusal is why a command is not obeyed.
type refusal struct{ comment.Phrase }

func (r refusal) Error() string { return r.String() }

func refuse(format string, args ...string) error { return refusal{comment.Say(format, args...)} }

// errTooEarly leaves a command for a later sync.
var errTooEarly = errors.New("the command cannot be judged yet")

// effect carries out a command in a transaction, and says what it has done.
type effect func(context.Context) (comment.Phrase, error)

// readCommands obeys each new command once.
func (s *syncer) readCommands(ctx context.Context, r *Request, now forge.Request) error {
	asOf := store.At(now.UpdatedAt)
	if r.Hints == 0 && r.ReadAsOf == asOf {
		return nil
	}
	comments, err := s.client.Comments(ctx, s.repository.Name, r.Number)
	if err != nil {
		return err
	}
	for _, c := range comments {
		if cmd, ok := parseCommand(c); ok && c.ID > r.LastCommand {
			if err := s.obey(ctx, r, now, cmd); errors.Is(err, errTooEarly) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	if store.Now() < asOf.Add(clockSlack) { // Another comment may yet come, and leave that time as it is.
		asOf = 0
	}
	return s.DB.Exec(ctx, `UPDATE pull_requests SET hints = hints - $1, read_as_of = $2 WHERE id = $3`, r.Hints, asOf, r.ID)
}

func (s *syncer) obey(ctx context.Context, r *Request, now forge.Request, cmd command) error {
	act, err := s.judge(ctx, r, now, cmd)
	if err == nil {
		err = s.record(ctx, r, cmd, act)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		return s.record(ctx, r, cmd, func(context.Context) (comment.Phrase, error) {
			return comment.Say("%s by %s was refused: "+refused.Format, append([]string{"loam " + cmd.verb, cmd.Author.Name}, refused.Args...)...), nil
		})
	}
	return err
}

// record makes a command's effect, its answer and the end of its turn one change.
func (s *syncer) record(ctx context.Context, r *Request, cmd command, act effect) error {
	err := s.commit(ctx, func(ctx context.Context) error {
		if err := s.swap(ctx, `UPDATE pull_requests SET last_command = $1 WHERE id = $2 AND last_command < $1`, cmd.ID, r.ID); err != nil {
			return err
		}
		answer, err := act(ctx)
		if err != nil {
			return err
		}
		return s.DB.Exec(ctx, `UPDATE pull_requests SET answer = $1, revision = revision + 1 WHERE id = $2`, store.JSON[comment.Phrase]{V: answer}, r.ID)
	})
	if err == nil {
		r.LastCommand = cmd.ID
	}
	return err
}

// judge asks the forge all that a command depends on, since its effect cannot.
func (s *syncer) judge(ctx context.Context, r *Request, now forge.Request, cmd command) (effect, error) {
	switch {
	case cmd.wasEdited():
		return nil, refuse("that comment has been edited. Write a new one.")
	case len(cmd.args) != arguments[cmd.verb]:
		return nil, refuse("the commands are `loam plan`, `loam apply`, `loam allow COMMIT` and `loam link CODE`.")
	case cmd.verb == "link":
		return s.link(cmd), nil
	case cmd.verb == "plan":
		return s.planAgain(ctx, r, cmd)
	}
	who, err := s.Accounts.UserOf(ctx, s.repository.ConnectionID, cmd.Author.ID)
	if fault.NotFound.Is(err) {
		return nil, refuse("that account is tied to no user. [Tie it to yours](" + s.address(AccountsPath(s.repository.Organization)) + ").")
	} else if err != nil {
		return nil, err
	}
	if cmd.verb == "allow" {
		return s.allowByComment(r, who, cmd), nil
	}
	return s.applyEarly(ctx, r, now, who, cmd)
}

// AccountsPath is the page on which the members of an organization tie their accounts.
func AccountsPath(organization string) string { return "/app/" + organization + "/forge-accounts" }

// address makes a path absolute, and fit for the format of a comment.Phrase.
func (s *Service) address(path string) string {
	return strings.ReplaceAll(s.URL.String()+path, "%", "%%")
}

func (s *syncer) link(cmd command) effect {
	return func(ctx context.Context) (comment.Phrase, error) {
		err := s.Accounts.Confirm(ctx, s.repository.Organization, s.repository.ConnectionID, cmd.Author, cmd.args[0])
		if fault.NotFound.Is(err) {
			err = refuse("that code has expired, or was not made for that account.")
		}
		return comment.Say("The account %s is now tied to its user.", cmd.Author.Name), err
	}
}

func (s *syncer) planAgain(ctx context.Context, r *Request, cmd command) (effect, error) {
	if may, err := s.client.CanWrite(ctx, s.repository.Name, cmd.Author); err != nil {
		return nil, err
	} else if !may {
		return nil, refuse("that needs write access to the repository.")
	}
	return func(ctx context.Context) (comment.Phrase, error) {
		r.ReviewID = ""
		return comment.Say("%s has asked for new plans.", cmd.Author.Name), s.DB.Exec(ctx, `UPDATE pull_requests SET review_id = '' WHERE id = $1`, r.ID)
	}, nil
}

func (s *syncer) allowByComment(r *Request, who *auth.Subject, cmd command) effect {
	return func(ctx context.Context) (comment.Phrase, error) {
		err := s.Allow(ctx, who, r.ID, cmd.args[0])
		if fault.Conflict.Is(err) {
			err = refuse("it must give the whole hash of the request's head, while that waits to be allowed.")
		} else if fault.IsOutOfReach(err) {
			err = refuse("that needs the plan right on a workspace of this repository.")
		}
		return comment.Say("%s has allowed this commit to be planned.", cmd.Author.Name), err
	}
}
