package jobspec

import (
	"errors"
	"math"
	"math/big"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// flattenFreeForm rewrites the inside of every config and policy block into
// attributes. Only a plugin knows their schema, and it expects each nested
// block, and each map written out at the top of a block, as a list of maps.
func (d *decoder) flattenFreeForm(body *hclsyntax.Body) {
	freeForm := func(name string) bool { return name == "config" || name == "policy" }
	for _, block := range body.Blocks {
		switch {
		case freeForm(block.Type):
			d.flatten(block.Body)
		case block.Type == "dynamic" && len(block.Labels) == 1 && freeForm(block.Labels[0]):
			for _, content := range block.Body.Blocks {
				d.flatten(content.Body)
			}
		default:
			d.flattenFreeForm(block.Body)
		}
	}
}

func (d *decoder) flatten(body *hclsyntax.Body) {
	for _, attr := range body.Attributes {
		if _, ok := attr.Expr.(*hclsyntax.ObjectConsExpr); ok {
			attr.Expr = listOf(attr.Expr)
		}
	}
	lists := map[string]*hclsyntax.TupleConsExpr{}
	for _, block := range body.Blocks {
		if block.Type == "dynamic" {
			d.warnf(result.CodeIgnoredField, block.DefRange(), "Nomad does not expand a dynamic block inside config or policy, and passes it on as it stands. Use a for expression: name = [for x in … : { … }].")
		}
		if lists[block.Type] == nil {
			lists[block.Type] = &hclsyntax.TupleConsExpr{SrcRange: block.Range()}
			body.Attributes[block.Type] = &hclsyntax.Attribute{Name: block.Type, Expr: lists[block.Type], SrcRange: block.Range(), NameRange: block.TypeRange}
		}
		lists[block.Type].Exprs = append(lists[block.Type].Exprs, d.blockAsObject(block))
	}
	body.Blocks = nil
}

func (d *decoder) blockAsObject(block *hclsyntax.Block) hclsyntax.Expression {
	item := func(key string, value hclsyntax.Expression) hclsyntax.ObjectConsItem {
		return hclsyntax.ObjectConsItem{KeyExpr: &hclsyntax.LiteralValueExpr{Val: cty.StringVal(key)}, ValueExpr: value}
	}
	d.flatten(block.Body)
	object := &hclsyntax.ObjectConsExpr{SrcRange: block.Range()}
	for name, attr := range block.Body.Attributes {
		object.Items = append(object.Items, item(name, attr.Expr))
	}
	for i := len(block.Labels) - 1; i >= 0; i-- {
		object = &hclsyntax.ObjectConsExpr{SrcRange: block.Range(), Items: []hclsyntax.ObjectConsItem{item(block.Labels[i], listOf(object))}}
	}
	return object
}

func listOf(expr hclsyntax.Expression) hclsyntax.Expression {
	return &hclsyntax.TupleConsExpr{Exprs: []hclsyntax.Expression{expr}, SrcRange: expr.Range()}
}

// plainValue converts to the types that encoding/json writes.
func plainValue(value cty.Value) (any, error) {
	typ := value.Type()
	switch {
	case value.IsNull():
		return nil, nil
	case !value.IsKnown():
		return nil, errors.New("the value is not known")
	case typ == cty.String:
		return value.AsString(), nil
	case typ == cty.Bool:
		return value.True(), nil
	case typ == cty.Number:
		if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return whole, nil
		}
		number, _ := value.AsBigFloat().Float64()
		if math.IsInf(number, 0) {
			return nil, errors.New("the number is infinite")
		}
		return number, nil
	case typ.IsObjectType() || typ.IsMapType():
		object := map[string]any{}
		for key, element := range value.AsValueMap() {
			plain, err := plainValue(element)
			if err != nil {
				return nil, err
			}
			object[key] = plain
		}
		return object, nil
	case value.CanIterateElements():
		list := []any{}
		for _, element := range value.AsValueSlice() {
			plain, err := plainValue(element)
			if err != nil {
				return nil, err
			}
			list = append(list, plain)
		}
		return list, nil
	}
	return nil, errors.New("a " + typ.FriendlyName() + " cannot be sent to Nomad")
}
