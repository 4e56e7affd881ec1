package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Plan implements module.Resource. Its texts are those of ansible.builtin.command, which playbooks match on.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	notRun := func(msg, stdout string) module.Data {
		return module.Data{"cmd": t.argv, "rc": 0, "stdout": stdout, "stderr": "", "start": nil, "end": nil, "delta": nil, "msg": msg}
	}
	if have.needless != "" && len(have.missing) == 0 {
		plan.Result = notRun("Did not run command since "+have.needless, "skipped, since "+strings.ReplaceAll(have.needless, "'", ""))
		return plan, nil
	}
	// A blank project would send the command to another instance of the same name.
	plan.Destructive, plan.Unforeseeable, plan.Missing = true, !t.isGuarded(), have.missing
	have.access.Annotate(&plan)
	plan.Add("exec", func(ctx context.Context) error { return t.execute(ctx, have) })
	plan.Predicted = notRun("Command would have run if not in check mode", "")
	return plan, nil
}

func (t *Wish) request(have observation) api.InstanceExecPost {
	environment := map[string]string{}
	// The server only sets these for root.
	if have.user.ID != 0 && have.user.Name != "" {
		environment = map[string]string{"HOME": have.user.Home, "USER": have.user.Name, "LOGNAME": have.user.Name}
	}
	maps.Copy(environment, t.environment)
	return api.InstanceExecPost{Command: t.argv, Environment: environment, User: have.user.ID, Group: have.user.Group, Cwd: have.folder}
}

func (t *Wish) execute(ctx context.Context, have observation) error {
	ctx, cancel := context.WithTimeoutCause(ctx, poll.Seconds(t.timeout), poll.ErrTimeout)
	defer cancel()
	var input string
	if t.stdin != nil {
		if input = *t.stdin; t.addNewline && input != "" {
			input += "\n"
		}
	}
	stdout, stderr := &lxd.Capture{Limit: MaxOutputMiB << 20}, &lxd.Capture{Limit: MaxOutputMiB << 20}
	start := time.Now()
	code, err := t.Client.Stream(ctx, t.Instance, t.request(have), lxd.Streams{Stdin: strings.NewReader(input), Stdout: stdout, Stderr: stderr})
	end := time.Now()

	const layout = "2006-01-02 15:04:05.000000"
	took := end.Sub(start)
	t.run.Set(module.Data{
		"cmd": t.argv, "stdout": t.output("stdout", stdout), "stderr": t.output("stderr", stderr), "msg": "",
		"start": start.Format(layout), "end": end.Format(layout),
		"delta": fmt.Sprintf("%d:%s", int(took.Hours()), time.Time{}.Add(took).Format("04:05.000000")),
	})
	if errors.Is(err, poll.ErrTimeout) {
		return fmt.Errorf("it was killed after %d s, unless only a background process still held its output open; "+
			"raise timeout, or send that process's output to a file", t.timeout)
	} else if err != nil {
		return err
	}
	t.run.Set(module.Data{"rc": code})
	const notFound = 127
	if t.ran = true; code == notFound && stderr.String() == "" {
		return fmt.Errorf("non-zero return code %d, which usually means that the instance lacks a program", code)
	} else if code != 0 {
		return fmt.Errorf("non-zero return code %d", code)
	}
	return nil
}

func (t *Wish) output(name string, stream *lxd.Capture) string {
	if stream.Cut() {
		t.run.Warn(fmt.Sprintf("%s: %s holds only the first %d MiB; have the command write to a file", t, name, MaxOutputMiB))
	}
	if t.stripEnds {
		return strings.TrimRight(stream.String(), "\r\n")
	}
	return stream.String()
}

// Report implements module.Resource. The plan or the step has set all the keys.
func (*Wish) Report(context.Context, module.Outcome[observation]) (module.Data, error) {
	return nil, nil
}
