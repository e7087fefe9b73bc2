"""What a column's name says of it. A name alone never leaves a column out."""

import re

_SUBJECTS = (
    "subject|subj|patient|participant|person|speaker|writer|user|customer|student|employee"
    "|animal|donor|volunteer|受试者|被试|患者|病人|用户|客户|学生|说话人"
)
# Only these two say outright that a column is an identifier: of a subject, or of anything.
SUBJECT = re.compile(rf"(?i:({_SUBJECTS})[\W_]?(id|编号|姓名)|id|编号|姓名|学号|病历号|住院号)")
IDENTIFIER = re.compile(
    rf"{SUBJECT.pattern}|(?i:(.*[\W_])?(id|uuid)|id[\W_].*|(row|sample|case|record)id)"
    r"|.*[^A-Z]I[Dd]|.*(序号|编号|学号|考号|工号|行号|卡号|账号|单号|证号|样本号|序列号|姓名)"
)
PERHAPS_SUBJECT = re.compile(rf"(?i)({_SUBJECTS})[\W_]?(no\.?|num(ber)?|code|name|号)?|name|名字")
PERHAPS_IDENTIFIER = re.compile(
    rf"(?i:index|idx|row|#|unnamed: \d+|{_SUBJECTS}|(.*[\W_])?(no|nr|num|number|code)\.?)"
    r"|.*[a-z](No|Num|Number|Code)|.*(号码|代码|编码|电话|索引)"
)
NAMELESS = re.compile(r"(?i)column \d+|unnamed: \d+")
QUANTITY = re.compile(
    r"(?i).*((?<![a-z])(age|area|size|cost|temp)s?(?![a-z])|height|weight|length|width|price|income"
    r"|salary|revenue|amount|score|pressure|temperature|population).*"
    r"|.*(年龄|身高|体重|长度|宽度|面积|价格?|收入|工资|额|成绩|分数|总分|压力?|温度|人口|量)值?([\W_\d].*)?"
)
