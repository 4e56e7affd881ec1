package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// AwkwardText holds characters that are special to shells, URLs, XML, templates and property strings.
const AwkwardText = `it's "quoted" $(touch /nonexistent/x) ` + "`id`" + ` a,b=c;d ../.. ?x=1&y#z %2F%s + <a/>&amp;]]> \n {{ 1 }} żółć 日本語` + "\nEOF\nlast line"

func keepsText(t *testing.T, c Case) {
	task, read := c.Edit(0, AwkwardText)
	assert.True(t, task.OK(t).Changed())
	assert.Equal(t, AwkwardText, read())
	assert.False(t, task.OK(t).Changed(), "awkward text does not settle")
}
