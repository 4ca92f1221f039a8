// Package store is the server's database, SQLite or PostgreSQL, with its job queue
// and its encryption. No other package knows which of the two it is: they write the
// SQL that both share, with $1 for parameters.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // registers the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	postgresConnections = 20
	sqliteReaders       = 8
	keyCheckLabel       = "key check"
)

// ErrWrongKey is the answer to a key that did not seal the data.
var ErrWrongKey = errors.New("the encryption key is not the one that this database was made with")

// DB is an open database, migrated to this version.
type DB struct {
	*Vault
	// SQLite has one writer, so its writes queue for one connection, beside a pool for reads.
	reader, writer *sqlx.DB
	reads, writes  *poolQueue
	// listener is nil for SQLite.
	listener *pgxpool.Pool
	dialect  goose.Dialect
	driver   riverdriver.Driver[*sql.Tx]
	jobs     *river.Client[*sql.Tx]

	// path and keyFileLock are only for SQLite.
	path        string
	keyFileLock *flock.Flock
	keyVerified atomic.Bool
	health      writeHealth
}

// IsPostgres tells a PostgreSQL URL from the path of an SQLite file.
func IsPostgres(source string) bool {
	return strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://")
}

// Open connects to a PostgreSQL URL or an SQLite file. It fails if another key sealed that database.
func Open(ctx context.Context, source string, key Key) (*DB, error) {
	db, err := connect(ctx, source, key)
	if err != nil {
		return nil, err
	}
	if err := db.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func connect(ctx context.Context, source string, key Key) (*DB, error) {
	vault, err := newVault(key)
	if err != nil {
		return nil, err
	}
	dial := connectSQLite
	if IsPostgres(source) {
		dial = connectPostgres
	}
	db, err := dial(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("cannot open the database: %w", err)
	}
	db.Vault = vault
	return db, nil
}

func connectPostgres(ctx context.Context, source string) (*DB, error) {
	config, err := pgxpool.ParseConfig(source)
	if err != nil {
		return nil, err
	}
	listener, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &DB{listener: listener, dialect: goose.DialectPostgres}
	pool := sqlx.NewDb(stdlib.OpenDB(*config.ConnConfig, stdlib.OptionAfterConnect(db.afterConnect)), "pgx")
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	db.reader, db.writer, db.driver = pool, pool, riverdatabasesql.NewWithPgxListener(pool.DB, listener)
	db.reads = newPoolQueue(pool, false)
	db.writes = db.reads
	return db, nil
}

// afterConnect closes a connection that it refuses, since the driver would leave it open, with its lock.
func (db *DB) afterConnect(ctx context.Context, conn *pgx.Conn) error {
	if err := cmp.Or(limitIdling(ctx, conn), db.shareKey(ctx, conn)); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	return nil
}

// limitIdling frees what a process holds if it is paused, or its machine vanishes, within a transaction.
func limitIdling(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '1min'`)
	return err
}

// allowIdling is for a transaction that waits for a file or a pipe.
func (db *DB) allowIdling(ctx context.Context) error {
	if db.listener == nil {
		return nil
	}
	return db.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`)
}

func connectSQLite(_ context.Context, path string) (*DB, error) {
	// SQLite would make the file readable by all. Its other files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	source := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?_pragma=busy_timeout(30000)&_pragma=foreign_keys(on)"
	writer, err := sqlx.Open("sqlite", source+"&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	reader, err := sqlx.Open("sqlite", source+"&_pragma=query_only(on)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	writer.SetMaxOpenConns(1)
	reader.SetMaxOpenConns(sqliteReaders)
	reader.SetMaxIdleConns(sqliteReaders)
	db := &DB{reader: reader, writer: writer, dialect: goose.DialectSQLite3, driver: riversqlite.New(writer.DB), path: path}
	db.reads, db.writes = newPoolQueue(reader, true), newPoolQueue(writer, true)
	if db.keyFileLock, err = shareKeyFile(path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) prepare(ctx context.Context) (err error) {
	if err := db.migrate(ctx); err != nil {
		return fmt.Errorf("cannot bring the database up to date: %w", err)
	}
	if db.jobs, err = db.Queue(&river.Config{}); err != nil {
		return err
	}
	return db.checkKey(ctx)
}

func (db *DB) migrations() (*goose.Provider, error) {
	files, _ := fs.Sub(migrations, "migrations") // the name is valid
	return goose.NewProvider(db.dialect, db.writer.DB, files)
}

func (db *DB) migrate(ctx context.Context) error {
	if db.listener != nil { // servers that start together take turns
		conn, err := db.listener.Acquire(ctx)
		if err != nil {
			return err
		}
		session := conn.Hijack()
		defer session.Close(ctx)
		if _, err := session.Exec(ctx, `SELECT pg_advisory_lock(hashtext('loam migrations'))`); err != nil {
			return err
		}
	}
	own, err := db.migrations()
	if err != nil {
		return err
	}
	if have, known, err := own.GetVersions(ctx); err != nil {
		return err
	} else if have > known {
		return fmt.Errorf("a newer loam-server has migrated it to version %d, and this one knows %d", have, known)
	}
	if _, err := own.Up(ctx); err != nil {
		return err
	}
	queue, err := rivermigrate.New(db.driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// checkKey keeps a database from holding data under two keys.
func (db *DB) checkKey(ctx context.Context) error {
	if err := db.Exec(ctx, `INSERT INTO key_check (id, proof) VALUES (1, $1) ON CONFLICT DO NOTHING`, db.Seal(keyCheckLabel, []byte("loam"))); err != nil {
		return err
	}
	return db.verifyKey(ctx)
}

func (db *DB) verifyKey(ctx context.Context) error {
	var proof []byte
	if err := db.Get(ctx, &proof, `SELECT proof FROM key_check`); err != nil {
		return err
	}
	return db.verifyProof(proof)
}

func (db *DB) verifyProof(proof []byte) error {
	if _, err := db.Unseal(keyCheckLabel, proof); err != nil {
		return ErrWrongKey
	}
	db.keyVerified.Store(true)
	return nil
}

// Close ends all connections.
func (db *DB) Close() error {
	err := errors.Join(db.reader.Close(), db.writer.Close())
	if db.listener != nil {
		db.listener.Close()
		return err
	}
	return errors.Join(err, db.keyFileLock.Close())
}
