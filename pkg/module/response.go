package module

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
)

// response turns a Run into the one JSON object that Ansible reads.
type response struct {
	run         *Run
	args        map[string]any
	diff, echo  bool
	withActions bool
}

func (r *response) write(output io.Writer, failure error) bool {
	result, err := r.masked(r.assemble(failure))
	if err != nil {
		failure = err
		result = Data{"failed": true, "changed": r.run.Summary()["changed"], "msg": "internal error: the result cannot be encoded"}
	}
	if msg, ok := result["msg"].(string); ok && failure != nil {
		result["msg"] = strings.ReplaceAll(strings.TrimSpace(msg), "\n", "; ")
	}
	// The result must start a line, whatever a login script printed.
	text := bytes.NewBufferString("\n")
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(result) != nil {
		return false
	}
	// Ansible splits the output into lines. U+0085 is the only one of Python's line breaks that the encoder does not escape.
	_, err = output.Write(bytes.ReplaceAll(text.Bytes(), []byte("\u0085"), []byte(`\u0085`)))
	return err == nil && failure == nil
}

func (r *response) assemble(failure error) Data {
	var finishers []func()
	r.run.locked(func() { finishers = r.run.finishers })
	for _, finish := range finishers {
		finish()
	}

	result := r.run.Summary()
	if !r.withActions {
		delete(result, "actions")
	}
	if _, own := result["diff"]; !own && r.diff && r.withActions {
		result["diff"] = r.run.Diff()
	}
	if r.args != nil && r.echo {
		result["invocation"] = Data{"module_args": concealNested(r.args, false)}
	}
	if failure != nil {
		result["failed"], result["msg"] = true, failure.Error()
	}
	r.run.locked(func() {
		if len(r.run.warnings) > 0 {
			result["warnings"] = r.run.warnings
		}
		var notices []Data
		for _, deprecation := range r.run.deprecations {
			notice := Data{"msg": deprecation.Msg, "collection_name": Collection}
			if deprecation.Date != "" {
				notice["date"] = deprecation.Date
			} else {
				notice["version"] = deprecation.Version
			}
			notices = append(notices, notice)
		}
		if notices != nil {
			result["deprecations"] = notices
		}
	})
	return result
}

// masked goes through JSON, so that secrets are found inside any Go type.
func (r *response) masked(result Data) (Data, error) {
	text, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	var plain map[string]any
	if err := decode(text, &plain); err != nil {
		return nil, err
	}
	var secrets, urlPasswords []string
	r.run.locked(func() { secrets, urlPasswords = r.run.secrets, r.run.urlPasswords })
	// An error may quote a URL's password without the URL, so messages mask it everywhere. In other keys, the same letters
	// outside a URL are the user's data.
	inMessages, inEchoes, inData := newMasker(slices.Concat(secrets, urlPasswords), nil), newMasker(secrets, urlPasswords), newMasker(secrets, urlPasswords)
	if r.run.reveal {
		inData = newMasker(secrets, nil)
		inData.showsShapes = true
	}
	for key, value := range plain {
		switch key {
		case "deprecations": // Ansible parses these, and they hold nothing of the user's.
		case "msg", "warnings":
			plain[key] = inMessages.mask(value)
		case "invocation", "logs":
			plain[key] = inEchoes.mask(value)
		default:
			plain[key] = inData.mask(value)
		}
	}
	return plain, nil
}
