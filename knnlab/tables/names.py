"""What a column's name says of it. A name alone never leaves a column out."""

import re

_SUBJECTS = (
    "subject|subj|patient|participant|person|speaker|writer|user|customer|student|employee"
    "|animal|donor|volunteer|受试者|被试|患者|病人|用户|客户|学生|说话人"
)
SUBJECT = re.compile(
    rf"(?i)({_SUBJECTS})[\W_]?(id|no\.?|num(ber)?|code|name|编号|号|姓名)?|id|编号|姓名|学号|病历号|住院号"
)
IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|sample|case|serial|record|roll)[\W_]?(id|no\.?|num(ber)?))"
    r"|.*[^A-Z]I[Dd]|.*(序号|编号|学号|考号|工号|行号|卡号|账号|单号|证号|样本号|序列号|姓名)"
)
NAMELESS = re.compile(r"(?i)column \d+|unnamed: \d+")
PERHAPS_IDENTIFIER = re.compile(
    r"(?i:index|idx|row|#|(.*[\W_])?(no|nr|num|number|code)\.?)"
    r"|.*[a-z](No|Num|Number|Code)|.*(号码|代码|编码|电话|索引)"
)
QUANTITY = re.compile(
    r"(?i).*((?<![a-z])(age|area|size|cost|temp)s?(?![a-z])|height|weight|length|width|price|income"
    r"|salary|revenue|amount|score|pressure|temperature|population).*"
    r"|.*(年龄|身高|体重|长度|宽度|面积|价格?|收入|工资|额|成绩|分数|总分|压力?|温度|人口|量)值?([\W_\d].*)?"
)


def names_an_identifier(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name) or SUBJECT.fullmatch(name))
