package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/store"
	"loam/internal/server/run"
	"loam/internal/server/run/sandbox"
)

const (
	surveyTimeLimit = 2 * time.Minute
	surveyPrefix    = "survey"
	surveyFile      = "survey.json"
	findingsFile    = "findings.json"
	maxSurveyOutput = 2000
)

// Survey has loam read a commit's files in a box, with the limits of a run but none of its secrets.
// The files could make it give any answer.
func (w *Worker) Survey(ctx context.Context, archive []byte, survey workerv1.Survey) (findings map[string]workerv1.Finding, err error) {
	if w.setupErr != nil {
		return nil, w.setupErr
	}
	folder := folderOf(store.NewID(surveyPrefix))
	defer func() { err = errors.Join(err, sandbox.Remove(folder)) }()
	var b openBox
	if b.box, err = w.sandbox.NewBox(folder, nil); err != nil {
		return nil, err
	}
	if b.root, err = os.OpenRoot(b.box.Dir); err != nil {
		return nil, err
	}
	defer b.root.Close()
	question, _ := json.Marshal(survey) // strings always marshal
	if err := cmp.Or(b.root.MkdirAll(configDir, 0o700), b.root.WriteFile(surveyFile, question, 0o600), b.unpack(archive, configDir)); err != nil {
		return nil, err
	}
	if err := b.runSurvey(ctx); err != nil {
		return nil, err
	}
	answer, err := b.readAtMost(findingsFile, run.MaxArchive)
	if err != nil {
		return nil, err
	}
	return findings, json.Unmarshal(answer, &findings)
}

func (b openBox) runSurvey(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, surveyTimeLimit)
	defer stop()
	out := &limitedBuffer{room: maxSurveyOutput}
	status, err := b.box.Run(sandbox.Command{
		Args: []string{"worker-survey", "-no-color", b.box.Path(surveyFile), b.box.Path(findingsFile)},
		Env:  []string{"HOME=" + b.box.Path(sandbox.Home), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT")},
		Dir:  configDir, Stdout: out, Stderr: out, Kill: ctx.Done(), Exceeded: func(sandbox.Excess) { stop() },
	})
	if err == nil && status != 0 {
		err = fmt.Errorf("loam ended with the status %d: %s", status, out.data)
	}
	return err
}
