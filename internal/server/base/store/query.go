package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"loam/internal/server/base/fault"
)

var (
	// ErrNotFound is what Get returns for no row.
	ErrNotFound = fault.NotFound.Errorf("it does not exist, or you may not see it")
	// ErrReference is the answer to deleting a row that another refers to, or to referring to one that is gone.
	ErrReference = fault.Conflict.Errorf("it is still in use, or depends on something that has been deleted")
	errTaken     = fault.Invalid.Errorf("that name has already been taken")
	errNotText   = fault.Invalid.Errorf("the request holds a value that cannot be stored as text")
)

type txKey struct{}

// Tx runs work in a transaction, which every query made with work's context joins.
// Inside another transaction it is part of that one. Keep it short: SQLite has one at a time.
func (db *DB) Tx(ctx context.Context, work func(context.Context) error) error {
	if ctx.Value(txKey{}) != nil {
		return work(ctx)
	}
	return db.writes.inTurn(ctx, func() error {
		tx, err := db.writer.BeginTxx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // does nothing after a commit
		if err = work(context.WithValue(context.WithValue(ctx, txKey{}, tx), queueKey{}, db.writes)); err == nil {
			err = tx.Commit()
		}
		return db.health.noteFull(err)
	})
}

func within(ctx context.Context, pool *sqlx.DB) sqlx.ExtContext {
	if tx, ok := ctx.Value(txKey{}).(*sqlx.Tx); ok {
		return tx
	}
	return pool
}

// Get reads one row into a struct with db tags, or one column into a value.
func (db *DB) Get(ctx context.Context, into any, query string, args ...any) error {
	return explain(db.reads.run(ctx, query, func(s statement) error { return s.GetContext(ctx, into, args...) }))
}

// Select reads all rows into a slice.
func (db *DB) Select(ctx context.Context, into any, query string, args ...any) error {
	return explain(db.reads.run(ctx, query, func(s statement) error { return s.SelectContext(ctx, into, args...) }))
}

// Hold is Get within a transaction, until whose end no other can change or hold that row.
func (db *DB) Hold(ctx context.Context, into any, query string, args ...any) error {
	if db.listener != nil {
		query += " FOR NO KEY UPDATE"
	}
	return db.Get(ctx, into, query, args...)
}

// HoldServer is for the changes to the whole server that must take turns. It holds the one row that every database has.
func (db *DB) HoldServer(ctx context.Context) error {
	return db.Hold(ctx, new(int), `SELECT id FROM key_check`)
}

// Exec runs a statement.
func (db *DB) Exec(ctx context.Context, query string, args ...any) error {
	_, err := db.Change(ctx, query, args...)
	return err
}

// Change runs a statement, and reports whether it changed any row.
func (db *DB) Change(ctx context.Context, query string, args ...any) (bool, error) {
	var result sql.Result
	err := db.writes.run(ctx, query, func(s statement) (err error) {
		result, err = s.ExecContext(ctx, args...)
		return err
	})
	if err != nil {
		return false, explain(db.health.noteFull(err))
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// Insert stores the fields of a struct that have db tags.
func (db *DB) Insert(ctx context.Context, table string, row any) error {
	names, marks, values := columns(row)
	return db.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, names, marks), values...)
}

// Update stores the fields of a struct that have db tags over the row with that id. Hold the row first.
func (db *DB) Update(ctx context.Context, table, id string, row any) error {
	names, marks, values := columns(row)
	return db.Exec(ctx, fmt.Sprintf("UPDATE %s SET (%s) = (%s) WHERE id = $%d", table, names, marks, len(values)+1), append(values, id)...)
}

func columns(row any) (names, marks string, values Args) {
	var nameList, markList []string
	var collect func(reflect.Value)
	collect = func(v reflect.Value) {
		for field, value := range v.Fields() {
			switch name := field.Tag.Get("db"); {
			case name == "" && field.Anonymous:
				collect(value)
			case name != "" && name != "-":
				nameList, markList = append(nameList, name), append(markList, values.Add(value.Interface()))
			}
		}
	}
	collect(reflect.Indirect(reflect.ValueOf(row)))
	return strings.Join(nameList, ", "), strings.Join(markList, ", "), values
}

// Args collects the parameters of a query that is built piece by piece.
type Args []any

// Add returns the placeholder that stands for value.
func (a *Args) Add(value any) string {
	*a = append(*a, value)
	return fmt.Sprintf("$%d", len(*a))
}

// List returns the parenthesized placeholders to put after IN.
func (a *Args) List(values []string) string {
	if len(values) == 0 {
		return "(NULL)"
	}
	marks := make([]string, len(values))
	for i, value := range values {
		marks[i] = a.Add(value)
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

// Like returns the condition that column fits a pattern, in any case, where * stands for any text.
func (a *Args) Like(column, pattern string) string {
	pattern = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`).Replace(pattern)
	return fmt.Sprintf(`LOWER(%s) LIKE LOWER(%s) ESCAPE '\'`, column, a.Add(pattern))
}

// explain turns what the caller's data caused into a fault, since clients retry any other error.
func explain(err error) error {
	pg, isPostgres := errors.AsType[*pgconn.PgError](err)
	lite, isSQLite := errors.AsType[*sqlite.Error](err)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	case isPostgres && pg.Code == "23505",
		isSQLite && (lite.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || lite.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY):
		return errTaken
	case isPostgres && pg.Code == "23503", isSQLite && lite.Code() == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY:
		return ErrReference
	case isPostgres && pg.Code == "22021":
		return errNotText
	}
	return err
}
