package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var word = regexp.MustCompile(`[A-Za-z]{4,}`)

// words lists the words of the program's messages, so that redaction can leave them alone.
// It takes them from the string literals of the packages that are shipped under root.
func words(root string) (string, error) {
	found := map[string]bool{}
	paths, err := doublestar.FilepathGlob(filepath.Join(root, "internal", "**", "*.go"))
	if err != nil {
		return "", err
	}
	for _, path := range paths {
		pkg := filepath.Base(filepath.Dir(path))
		if strings.HasSuffix(path, "_test.go") || pkg == "nomadtest" || pkg == "workflowtest" || pkg == "fixture" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return "", err
		}
		for node := range ast.Preorder(file) {
			literal, isLiteral := node.(*ast.BasicLit)
			if !isLiteral || literal.Kind != token.STRING {
				continue
			}
			text, _ := strconv.Unquote(literal.Value)
			// These packages also hold single words that are printed, such as statuses and headings.
			isPrinted := strings.Contains(text, " ") || slices.Contains([]string{"result", "report", "verdict"}, pkg)
			if isPrinted && !strings.Contains(text, "github.com") {
				for _, w := range word.FindAllString(text, -1) {
					found[strings.ToLower(w)] = true
				}
			}
		}
	}
	return "\n" + strings.Join(slices.Sorted(maps.Keys(found)), "\n") + "\n", nil
}
