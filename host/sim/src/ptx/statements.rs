//! A function's body.

use super::lexer::{Cursor, Token};
use super::{Instruction, Number, Operand, Parsed, Statement, Storage, Variable};

impl<'a> Cursor<'a> {
    /// Parses up to and including a closing brace, and returns its line. Variables that outlive a
    /// launch go to `statics`.
    pub(super) fn statements(
        &mut self,
        body: &mut Vec<Statement<'a>>,
        statics: &mut Vec<Variable<'a>>,
    ) -> Parsed<u32> {
        body.push(Statement::Open);
        while self.text != "}" {
            if self.skip_annotation()? || self.eat(";")? {
                continue;
            }
            let external = self.eat(".extern")?;
            match self.text {
                ".global" | ".const" => self.variables(external, statics)?,
                ".reg" | ".param" | ".local" | ".shared" => {
                    let mut variables = Vec::new();
                    self.variables(external, &mut variables)?;
                    body.extend(variables.into_iter().map(|mut variable| {
                        variable.external &= variable.storage == Storage::Shared;
                        Statement::Variable(Box::new(variable))
                    }));
                }
                "{" => {
                    self.advance()?;
                    self.nested(|cursor| cursor.statements(body, statics))?;
                }
                _ => body.extend(self.statement()?),
            }
        }
        body.push(Statement::Close);
        let line = self.at.line;
        self.advance().map(|_| line)
    }

    fn statement(&mut self) -> Parsed<Option<Statement<'a>>> {
        let guard = match self.eat("@")? {
            true if self.eat("!")? => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
            false => None,
        };
        if self.token != Token::Name {
            return self.unexpected("an instruction");
        }
        let (at, name) = (self.at, self.advance()?);
        if guard.is_some() || !self.eat(":")? {
            let operands = self.list(";", Self::operand)?;
            return Ok(Some(Statement::Instruction(Instruction {
                at,
                guard,
                name,
                operands,
                used_bytes: self.used_bytes.take(),
            })));
        }
        if self.eat(".branchtargets")? {
            return Ok(Some(Statement::BranchTargets(
                name,
                self.list(";", Self::name)?,
            )));
        }
        // A call's own arguments say all that its prototype does.
        if matches!(self.text, ".callprototype" | ".calltargets") {
            return self.skip_past(";").map(|()| None);
        }
        Ok(Some(Statement::Label(name, at)))
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        let first = self.single_operand()?;
        Ok(match self.eat("|")? {
            true => Operand::Pair(Box::new([first, self.single_operand()?])),
            false => first,
        })
    }

    fn single_operand(&mut self) -> Parsed<Operand<'a>> {
        if self.token == Token::Name {
            let name = self.advance()?;
            if self.eat("[")? {
                let (index, offset) = match self.token {
                    Token::Name => (Some(self.advance()?), self.offset()?),
                    _ => (None, self.integer()? as i64),
                };
                self.expect("]")?;
                return Ok(Operand::Indexed(name, index, offset));
            }
            return Ok(match (name, self.offset()?) {
                ("WARP_SZ", offset) => {
                    Operand::Number(Number::Integer(offset.wrapping_add(32) as u64))
                }
                (name, 0) => Operand::Name(name),
                (name, offset) => Operand::Offset(name, offset),
            });
        }
        if self.eat("!")? {
            return self.name().map(Operand::Not);
        }
        if self.eat("{")? {
            return self.list("}", Self::single_operand).map(Operand::List);
        }
        if self.eat("(")? {
            return self.list(")", Self::single_operand).map(Operand::List);
        }
        if !self.eat("[")? {
            return self.expression().map(Operand::Number);
        }
        // Only texture instructions put several things in brackets, and they are refused by name.
        let parts = self.list("]", Self::single_operand)?;
        Ok(match parts[..] {
            [Operand::Name(base)] => Operand::Address(Some(base), 0),
            [Operand::Offset(base, offset)] => Operand::Address(Some(base), offset),
            [Operand::Number(Number::Integer(address))] => Operand::Address(None, address as i64),
            _ => Operand::List(parts),
        })
    }
}
