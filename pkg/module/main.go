package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// stopGrace is how long a task has to wind down after a signal, before its result is written anyway.
const stopGrace = 2 * time.Second

// Main is the whole program: it runs one task and exits.
func Main(modules []Module) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() { cancel(fmt.Errorf("stopped by a signal (%s); run the task again to finish", <-signals)) }()

	// Whatever a library prints must not mix with the result.
	output := os.Stdout
	os.Stdout = os.Stderr
	if !Execute(ctx, modules, filepath.Base(os.Args[0]), openInput(os.Args[1:]), output) {
		os.Exit(1)
	}
	os.Exit(0)
}

type unreadable struct{ err error }

func (u unreadable) Read([]byte) (int, error) { return 0, u.err }

func openInput(args []string) io.Reader {
	if len(args) == 0 {
		return os.Stdin
	}
	file, err := os.Open(args[0]) //nolint:gosec // Ansible names the file
	if err != nil {
		return unreadable{err}
	}
	return file
}

// Execute reads one task from input, writes its one result to output, and reports success.
// The task is for the module that the arguments name, or else for defaultName.
func Execute(ctx context.Context, modules []Module, defaultName string, input io.Reader, output io.Writer) bool {
	req, err := readRequest(input)
	if req.module == "" {
		req.module = defaultName
	}
	response := response{run: &Run{Verbosity: req.verbosity, check: req.check}, diff: req.diff, echo: req.echo}
	if err == nil {
		err = response.execute(ctx, modules, req)
	}
	return response.write(output, err)
}

func (r *response) execute(ctx context.Context, modules []Module, req request) error {
	index := slices.IndexFunc(modules, func(m Module) bool { return m.Name == req.module })
	if index < 0 {
		return fmt.Errorf("%s has no module named %q; give the binary a module's name, or install the collection", Collection, req.module)
	}
	r.withActions = !modules[index].ReadOnly

	task := modules[index].New()
	err := Guard(func() (err error) {
		r.args, err = r.run.Parse(task.Spec(), Collection+"."+req.module, req.args)
		return err
	})
	r.run.reveal = r.args[revealOption] == true
	if concealer, ok := task.(Concealer); ok {
		r.args = concealer.Conceal(r.args)
	}
	if err != nil {
		return err
	}

	done := make(chan error, 1)
	go func() { done <- Guard(func() error { return task.Run(ctx, r.run) }) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(stopGrace):
			err = r.run.explain(title(req.module), context.Cause(ctx))
		}
	}
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

// Concealer is a Task whose free-form options can hold private values. They must not be echoed in the result's invocation,
// but may be common words that cannot be masked everywhere.
type Concealer interface {
	// Conceal returns a copy of the arguments that is fit to show. They may be invalid.
	Conceal(args map[string]any) map[string]any
}

type title string

func (t title) String() string { return string(t) }

// Guard turns a panic into an ordinary failure. Every goroutine of a task runs under it.
func Guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error in %s, please report it: %v", Collection, cause)
		}
	}()
	return do()
}
