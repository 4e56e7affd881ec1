package lxd

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Jobs are a project's background operations. The server lists one for five seconds after its end.
type Jobs []*api.Operation

// ListJobs returns no jobs and no error if the project is missing or the client may not see them.
func (c *Client) ListJobs(ctx context.Context) (jobs Jobs, err error) {
	var byStatus map[string]Jobs
	err = c.Get(ctx, Path("operations")+"?recursion=1", &byStatus)
	if api.StatusErrorCheck(err, http.StatusNotFound, http.StatusForbidden) {
		return nil, nil
	}
	for _, some := range byStatus {
		jobs = append(jobs, some...)
	}
	return jobs, err
}

// Where keeps the jobs that pass a test.
func (j Jobs) Where(keep func(*api.Operation) bool) Jobs {
	return slices.DeleteFunc(slices.Clone(j), func(job *api.Operation) bool { return !keep(job) })
}

// Running keeps the jobs that have not ended.
func (j Jobs) Running() Jobs {
	return j.Where(func(job *api.Operation) bool { return !job.StatusCode.IsFinal() })
}

// Touching keeps the jobs that change an object or read from it.
func (j Jobs) Touching(path string) Jobs {
	return j.Where(func(job *api.Operation) bool {
		formerly, _ := job.Metadata[api.MetadataOriginalEntityURL].(string)
		addresses := []string{subjectOf(job), formerly}
		for _, some := range job.Resources {
			addresses = append(addresses, some...)
		}
		return slices.ContainsFunc(addresses, func(address string) bool { return withoutQuery(address) == path })
	})
}

// OnInstance keeps the jobs whose subject is an instance or one of its snapshots, and that have one of the descriptions.
func (j Jobs) OnInstance(name string, descriptions ...string) Jobs {
	path := Path("instances", name)
	return j.Where(func(job *api.Operation) bool {
		rest, found := strings.CutPrefix(withoutQuery(subjectOf(job)), path)
		return found && (rest == "" || rest[0] == '/' || strings.HasPrefix(rest, "%2F")) && slices.Contains(descriptions, job.Description)
	})
}

// OnVolume keeps the jobs on a custom volume or on what it holds. Servers spell a volume's address in several ways, so only its name counts.
func (j Jobs) OnVolume(name string) Jobs {
	return j.Where(func(job *api.Operation) bool {
		addresses := []string{subjectOf(job)}
		for _, some := range job.Resources {
			addresses = append(addresses, some...)
		}
		return job.Class == api.OperationClassTask && slices.ContainsFunc(addresses, func(address string) bool {
			return strings.Contains(address, "volumes/") && slices.Contains(strings.Split(withoutQuery(address), "/"), url.PathEscape(name))
		})
	})
}

// subjectOf returns the address of a job's subject, which servers give in the metadata or in the resources. Of a copy's two
// instances, the new one comes first.
func subjectOf(job *api.Operation) string {
	address, _ := job.Metadata[api.MetadataEntityURL].(string)
	if instances := job.Resources["instances"]; len(instances) > 0 && !strings.HasPrefix(address, Path("instances")) {
		return instances[0]
	}
	return address
}

func withoutQuery(address string) string {
	path, _, _ := strings.Cut(address, "?")
	return path
}

// Await waits for jobs to end, whether they succeed or fail, and updates them. A timeout of zero means operation_timeout.
func (c *Client) Await(ctx context.Context, jobs Jobs, timeout time.Duration) error {
	if timeout == 0 {
		timeout = poll.Seconds(c.options.OperationTimeout)
	}
	for _, job := range jobs.Running() {
		ended, err := c.Wait(ctx, job, timeout)
		if _, failed := errors.AsType[OperationError](err); err != nil && !failed && !errors.Is(err, errLostTrack) {
			return err
		}
		*job = *ended
	}
	return nil
}

// AwaitIdle waits for the jobs that are running on an object, such as those that a killed task left.
func (c *Client) AwaitIdle(ctx context.Context, path string) error {
	jobs, err := c.ListJobs(module.Live(ctx))
	if err != nil {
		return err
	}
	return c.Await(ctx, jobs.Touching(path).Where(func(job *api.Operation) bool { return job.Class == api.OperationClassTask }), 0)
}
